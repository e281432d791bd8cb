"""Where a reply's parts are, by its structure alone: sentences, list items, table rows and code blocks."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from knowsvc.protocol import PartKind
from knowsvc.text import sentences
from knowsvc.text.sentences import Piece

# A `line` is a heading or a table's row. `code` also stands for JSON and displayed maths.
Form = Literal["sentence", "line", "code"]


class Part(NamedTuple):
    start: int
    end: int
    form: Form = "sentence"
    kind: PartKind = "claim"


def split(text: str, language: str) -> list[Part]:
    """In order, without the space between them or a list's markers. Each is a claim until a model says otherwise."""
    parts: list[Part] = []
    for piece in sentences.split(text, language):
        if piece.block == "table":
            parts += _rows(text, piece)
        elif piece.block == "heading":
            parts.append(Part(piece.start, piece.end, "line"))
        elif not piece.is_prose:
            parts.append(Part(piece.start, piece.end, "code"))
        elif parts and _goes_on(text, parts[-1], piece):
            parts[-1] = parts[-1]._replace(end=piece.end)
        else:
            parts.append(Part(piece.start, piece.end))
    return parts


def _rows(text: str, table: Piece) -> Iterator[Part]:
    """The line under the header only draws the table."""
    start = table.start
    for number, line in enumerate(text[table.start : table.end].split("\n")):
        if number != 1 and line.strip():
            indent = len(line) - len(line.lstrip())
            yield Part(start + indent, start + len(line.rstrip()), "line")
        start += len(line) + 1


def _goes_on(text: str, last: Part, piece: Piece) -> bool:
    """Whether the stop between them was an abbreviation's: a sentence does not begin with a small letter or a digit."""
    first = text[piece.start]
    is_after_stop = last.form == "sentence" and text[last.end - 1] == "." and text[last.end : piece.start] == " "
    return is_after_stop and (first.islower() or first.isdigit())
