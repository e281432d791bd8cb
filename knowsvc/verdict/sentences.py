"""Where a reply's sentences are. markdown-it finds the blocks, and sentencex the sentences in those that are prose."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import sentencex
from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference"])
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_INLINE_CODE = re.compile(r"`[^`\n]+`")
# A year that opens an answer is no list item's number.
_YEAR = re.compile(r"[0-9]{3,}[.)]")


class Piece(NamedTuple):
    start: int
    end: int
    # Otherwise it is code, JSON, a table or a heading, and is never split or reworded.
    is_prose: bool


def split(text: str) -> list[Piece]:
    """In order, without the space between them or a list's markers."""
    pieces = [] if is_json(text) else [piece for block in _blocks(text) for piece in _sentences(text, block)]
    trimmed = (_trimmed(text, piece) for piece in pieces or [Piece(0, len(text), not is_json(text))])
    return [piece for piece in trimmed if piece.start < piece.end]


def is_json(text: str) -> bool:
    """An object or an array, whole or cut off."""
    if re.match(r'\s*(?:\[\s*)*\{\s*"', text):
        return True
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _blocks(text: str) -> Iterator[Piece]:
    starts = [line.start() for line in _LINE.finditer(text)] + [len(text)]
    tokens = _MARKDOWN.parse(text)
    for token, inside in zip(tokens, [*tokens[1:], None], strict=False):
        if token.map is None:
            continue
        start, end = starts[token.map[0]], starts[token.map[1]]
        if token.type in ("fence", "code_block", "table_open", "heading_open"):
            yield Piece(start, end, is_prose=False)
        elif token.type == "paragraph_open" and inside:
            if not _YEAR.match(text, start):
                start = max(start, text.find(inside.content.partition("\n")[0], start, end))
            yield Piece(start, end, is_prose=not is_json(text[start:end]))


def _sentences(text: str, block: Piece) -> Iterator[Piece]:
    if not block.is_prose:
        yield block
        return
    masked = _INLINE_CODE.sub(lambda code: "X" * len(code[0]), text[block.start : block.end])
    # Its English rules also end a sentence at other scripts' stops, and the others would split "Dr. No".
    for found in sentencex.get_sentence_boundaries("en", masked.encode(errors="replace").decode()):
        yield Piece(block.start + found["start_index"], block.start + found["end_index"], is_prose=True)


def _trimmed(text: str, piece: Piece) -> Piece:
    own = text[piece.start : piece.end]
    start = piece.start + len(own) - len(own.lstrip())
    return piece._replace(start=start, end=start + len(own.strip()))
