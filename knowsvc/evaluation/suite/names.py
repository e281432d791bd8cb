"""Names of things that do not exist."""

from random import Random

_STARTS = "B Br C Cal D Dr F G Gl H J K Kr L M N P Qu R S St T Th V W Z".split()  # noqa: SIM905
_MIDDLES = "al an ar av el em en er est il in ir ol om on or ost ul un ur".split()  # noqa: SIM905
_ENDS = {
    "word": "ia on is ex ar um ane ith ova el",
    "place": "wick ford ton burg mouth ovo ara stad mere ino",
    "surname": "son ski ez ini er ley ov mann aud sen",
}
_GIVEN = """Ada Amir Anna Carlos Clara David Elena Emil Farah George Hana Henry Ines Ivan James Julia Kenji Laura Leon
Maria Martin Nadia Omar Paul Priya Rosa Samuel Sofia Thomas Wei"""


def word(draw: Random, kind: str = "word") -> str:
    return draw.choice(_STARTS) + "".join(draw.sample(_MIDDLES, 2)) + draw.choice(_ENDS[kind].split())


def place(draw: Random) -> str:
    return word(draw, "place")


def given_name(draw: Random) -> str:
    return draw.choice(_GIVEN.split())


def person(draw: Random) -> str:
    return f"{given_name(draw)} {word(draw, 'surname')}"
