"""Read a text as terms that can be matched: stems, names, numbers and negations, each with its place.

The word lists are English. In another language every word counts as content, and names and digits work as before.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from knowsvc.text.words import HAN, HANGUL, normalise

Kind = Literal["function", "negation", "word", "name", "number"]


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FUNCTION = vocabulary(
    """a about above according after again against all also although am among an and another any anything are around
    as at be because been before being below between both but by can could did do does doing done down due during each
    either else even ever every for from further get gets got had has have having he her here hers herself him himself
    his how however i if in into is it its itself just many may me might more most much must my myself of off on once
    one only onto or other others our ours out over own per please same shall she should since so some something still
    such than that the their theirs them themselves then there therefore these they this those though through thus to
    too under until up upon us very via was we well were what when where whereas whether which while who whom whose
    why will with within would yes yet you your yours yourself"""
)
_NEGATIONS = vocabulary("no not never none nor neither nothing nobody without cannot non unable")
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth"
_VALUES = {
    **{word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())},
    **{word: value for value, word in enumerate(f"{_ORDINALS} sixteenth seventeenth eighteenth nineteenth".split(), 3)},
    **{"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90},
    **{"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12},
}
_LETTER = rf"(?:[^\W\d_{HAN}{HANGUL}]|[\u0300-\u036f\u0900-\u0963])"
_TERM = re.compile(
    r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,12})?|\d{1,30}(?:[.:]\d{1,12})?(?:(?:st|nd|rd|th|s)\b)?"
    rf"|(?i:(?:twen|thir|for|fif|six|seven|eigh|nine)ty[- ](?:{'|'.join(_SMALL.split()[1:10])})\b)"
    rf"|{_LETTER}{{1,40}}(?:['’](?i:s|t|m|d|re|ve|ll)\b)?|[{HAN}]|[{HANGUL}]{{1,40}}"
)
_SUFFIX = re.compile(r"(?<=\w{3})(?:i?(?:es|ed|ly)|ings?|(?<!s)s|e|y)$")
_STEM_LETTERS = 6
# A new sentence, line or quotation starts after one of these marks, or after an emoji.
_OPENING = re.compile(r'[.!?:;…\n"“«¿¡•—\u2600-\U0001faff]')
_MONEY = r"[$€£¥₹₩]|\b(?:dollar|euro|pound|cent|yen|rupee|franc|peso|usd|eur|gbp|chf)s?\b"
_MONEY_BEFORE = re.compile(rf"(?:{_MONEY}) ?$", re.IGNORECASE)
_UNIT = re.compile(rf" ?(?:(?P<money>{_MONEY})|(?P<share>%|per ?cent))| (?P<word>{_LETTER}+)", re.IGNORECASE)


class Term(NamedTuple):
    """A word or a number. Two terms match if they have the same key."""

    key: str
    kind: Kind
    start: int
    end: int

    @property
    def is_content(self) -> bool:
        return self.kind not in ("function", "negation")


def terms(text: str) -> list[Term]:
    return list(each_term(text))


def each_term(text: str) -> Iterator[Term]:
    """The terms in order. A capital makes a name, except where it starts a sentence or a line."""
    last_end = 0
    for match in _TERM.finditer(text):
        (key, kind), (start, end) = _read(match[0]), match.span()
        is_capitalised = kind == "name" and match[0][1:] == match[0][1:].lower()
        if is_capitalised and (not last_end or _OPENING.search(text, last_end, start)):
            kind = "word"
        yield Term(key, kind, start, end)
        last_end = end


def unit_of(text: str, number: Term) -> Literal["money", "share", "other"] | None:
    """What a number of this text measures, where the text shows it."""
    after = _UNIT.match(text, number.end)
    if _MONEY_BEFORE.search(text, max(0, number.start - 4), number.start) or (after and after["money"]):
        return "money"
    if after and after["share"]:
        return "share"
    return "other" if after and _read(after["word"])[1] == "word" else None


def key_of(word: str) -> str:
    return _read(word)[0]


def content_keys(text: str) -> set[str]:
    return {key for key, kind in map(_read, _TERM.findall(text)) if kind not in ("function", "negation")}


@lru_cache(maxsize=16384)
def _read(written: str) -> tuple[str, Kind]:
    if written[0].isdigit():
        number = written.replace(",", "").rstrip("stndrh").removesuffix(":00")
        return (number.rstrip("0").rstrip(".") if "." in number else number), "number"
    word, _, ending = normalise(written).partition(" ")
    if ending == "t" or word in _NEGATIONS:
        return "not", "negation"
    if word in _FUNCTION and (len(word) == 1 or not written.isupper()):
        return ("1" if word == "one" else word), "function"
    if word in _VALUES:
        return str(_VALUES[word] + _VALUES.get(ending, 0)), "number"
    if "\uac00" <= word[:1] <= "\ud7a3":  # Korean attaches its particles to the word.
        return word[:2], "word"
    return _SUFFIX.sub("", word)[:_STEM_LETTERS], "name" if written[0].isupper() else "word"
