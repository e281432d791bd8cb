"""Where a reply's parts are, by its structure alone: sentences, list items, table rows and code blocks."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from knowsvc.protocol import PartKind
from knowsvc.text import sentences
from knowsvc.text.sentences import Piece

# A `line` is a heading or a table's row. `code` also stands for JSON and displayed maths.
Form = Literal["sentence", "line", "code"]
_MARKER = re.compile(r"(?P<number>[0-9]+[.)])[ \t]*(?:\[[ xX]\] +)?")
_ROW = re.compile(r"\S(?:[^\r\n]*\S)?")


class Part(NamedTuple):
    start: int
    end: int
    form: Form = "sentence"
    kind: PartKind = "claim"


def split(text: str, language: str, *, at_every_stop: bool = False) -> list[Part]:
    """In order, without the space between them or a list's markers. Each is a claim until a model says otherwise.

    A stop that may be an abbreviation's ends a part only with `at_every_stop`.
    """
    parts: list[Part] = []
    for piece in sentences.split(text, language):
        if piece.block == "table":
            parts += _rows(text, piece)
        elif piece.block == "heading":
            parts.append(Part(piece.start, piece.end, "line"))
        elif not piece.is_prose:
            parts.append(Part(piece.start, piece.end, "code"))
        elif parts and not at_every_stop and _goes_on(text, parts[-1], piece):
            parts[-1] = parts[-1]._replace(end=piece.end)
        else:
            parts.append(Part(piece.start, piece.end))
    return _with_lone_numbers(text, parts)


def _with_lone_numbers(text: str, parts: list[Part]) -> list[Part]:
    """Markdown takes the answer "8." for a list's marker. It is one only before an item, in a list of several."""
    ends, starts = [0, *(part.end for part in parts)], [*(part.start for part in parts), len(text)]
    markers = [marker for gap in zip(ends, starts, strict=True) for marker in _MARKER.finditer(text, *gap)]
    by_start = {part.start: part for part in parts}
    for marker in markers:
        item = by_start.get(marker.end())
        if item is None:
            by_start[marker.start()] = Part(*marker.span("number"))
        elif len(markers) == 1:
            by_start[item.start] = item._replace(start=marker.start())
    return sorted(by_start.values())


def _rows(text: str, table: Piece) -> Iterator[Part]:
    """The line under the header only draws the table."""
    for number, row in enumerate(_ROW.finditer(text, table.start, table.end)):
        if number != 1:
            yield Part(*row.span(), "line")


def _goes_on(text: str, last: Part, piece: Piece) -> bool:
    """Whether the stop between them was an abbreviation's: a sentence does not begin with a small letter or a digit."""
    first = text[piece.start]
    is_after_stop = last.form == "sentence" and text[last.end - 1] == "." and text[last.end : piece.start] == " "
    return is_after_stop and (first.islower() or first.isdigit())
