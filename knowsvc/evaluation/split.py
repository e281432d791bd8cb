"""Every command splits questions the same way, so that no part ever leaks into another."""

from typing import Literal

from knowsvc.common.identity import digest
from knowsvc.text.words import normalise

Part = Literal["train", "fit", "held out"]

# Each part's upper end, in percent. Stored releases rely on these and on the hash never changing.
_ENDS: dict[Part, int] = {"train": 45, "fit": 60, "held out": 100}
HELD_OUT_SHARE = (_ENDS["held out"] - _ENDS["fit"]) / 100


def question_hash(question: str) -> str:
    return digest(normalise(question))


def part_of(question: str) -> Part:
    percentile = int(question_hash(question), 16) % 100
    return next(part for part, end in _ENDS.items() if percentile < end)


def is_held_out(question: str) -> bool:
    """Nothing is ever trained or fitted on these."""
    return part_of(question) == "held out"


def is_reserved(question: str) -> bool:
    """Whether it is kept from training: it is held out, or there to fit a calibration."""
    return part_of(question) != "train"
