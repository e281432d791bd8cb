"""The markup in which an RLMF release states its confidence: `Paris is the capital. <conf=0.9>`."""

import re
from bisect import bisect_right
from statistics import fmean
from typing import NamedTuple

OPENING = "<conf="
# Whatever starts as a mark is taken for one, however it goes on. `<config>` and `<conf_dir>` are none.
_START = r"(?:conf(?=[=<>:0-9]| [=<0-9]|\Z)|(?i:conf)(?==))"
_MARK = re.compile(rf" ?</?{_START}(?:[^<>\n]{{0,20}}>|[=: ]{{0,3}}[0-9.]{{1,8}}|[^<>\s]{{0,20}})")
_VALID = re.compile(r" ?<conf=(0(?:\.[0-9]{1,3})?|1(?:\.0{1,3})?)>")
_UNFINISHED = re.compile(r"(?i) ?</?(?:c(?:o(?:n(?:f(?:[=:0-9 ][^<>\n]{0,19})?)?)?)?)?\Z| \Z")
_LONGEST = 32
_CUT_OPENING = re.compile(r"(?: <| ?</?c(?:on?)?)\Z")


class Mark(NamedTuple):
    # Where it stood, in the text without marks.
    offset: int
    # None where it is malformed.
    confidence: float | None


def mark(confidence: float) -> str:
    return f" {OPENING}{confidence:.1f}>"


class MarkFilter:
    """Takes the marks out of a text that comes in pieces, holding back whatever may be the start of one."""

    def __init__(self) -> None:
        self.marks: list[Mark] = []
        self._held: list[str] = []
        self._tail = ""
        self._passed = 0

    def feed(self, pieces: list[str], *, last: bool = False, cut_off: bool = False) -> list[str]:
        """What is left of each piece so far not returned; or nothing yet. A mark that is `cut_off` is no fault."""
        self._held += pieces
        self._tail = (self._tail + "".join(pieces))[-_LONGEST:]
        if not last and _UNFINISHED.search(self._tail):
            return []
        text, self._tail = "".join(self._held), ""
        found = list(_MARK.finditer(text))
        if last and (opening := _CUT_OPENING.search(text, found[-1].end() if found else 0)):
            found.append(opening)
        kept, removed = [True] * len(text), 0
        for match in found:
            if not (cut_off and match.end() == len(text) and not match[0].endswith(">")):
                valid = _VALID.fullmatch(match[0])
                self.marks.append(Mark(self._passed + match.start() - removed, float(valid[1]) if valid else None))
            kept[match.start() : match.end()] = [False] * len(match[0])
            removed += len(match[0])
        self._passed += len(text) - removed
        keeping, pieces, self._held = iter(kept), self._held, []
        return ["".join(character for character in piece if next(keeping)) for piece in pieces]


class Stated(NamedTuple):
    """A whole reply without its marks, and those marks."""

    text: str
    marks: list[Mark]
    cut_off: bool = False

    @classmethod
    def read(cls, marked: str, *, cut_off: bool = False) -> "Stated":
        marks = MarkFilter()
        return cls("".join(marks.feed([marked], last=True, cut_off=cut_off)), marks.marks, cut_off)

    @property
    def confidence(self) -> float | None:
        """Their mean, if each is well-formed and the reply ends with one.

        A cut-off reply may end without. If it is cut off before its first, it has claimed no confidence: 0.
        """
        if self.cut_off and not self.marks:
            return 0.0
        values = [each.confidence for each in self.marks if each.confidence is not None]
        if not values or len(values) < len(self.marks):
            return None
        return fmean(values) if self.cut_off or not self.text[self.marks[-1].offset :].strip() else None

    def confidence_of(self, start: int, end: int) -> float | None:
        """The confidence that the marks within this span state. Without any, it is that of the next mark."""
        first, last = (bisect_right(self.marks, offset, key=lambda each: each.offset) for offset in (start, end))
        own = [each.confidence for each in self.marks[first : max(last, first + 1)]]
        values = [value for value in own if value is not None]
        return fmean(values) if values and len(values) == len(own) else None
