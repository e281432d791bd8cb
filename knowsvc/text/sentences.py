"""Where a reply's sentences are. markdown-it finds the blocks, and sentencex the sentences in those that are prose."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import sentencex
from markdown_it import MarkdownIt

BLOCK_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference"])
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_VERBATIM = re.compile(r'^\$\$|\{(?=\s*")|\[(?=\s*["{\[])', re.MULTILINE)
_JSON = json.JSONDecoder()
_TASK = re.compile(r"(?:\[[ xX]\] +)?")
# A year that opens an answer is no list item's number.
_YEAR = re.compile(r"[0-9]{3,}[.)]")
# In characters. sentencex takes a time that grows with the square of its text, and stops every other thread meanwhile.
_WINDOW = 8000
# Each bracket that opens no whole JSON costs a reading of the text. After this many, the rest are taken for prose.
_MOST_FAILURES = 100
_BLOCKS: dict[str, Literal["table", "heading"]] = {"table_open": "table", "heading_open": "heading"}
# English rules end a sentence at other scripts' stops too, and most others would split "Dr. No". These languages write
# their ordinals with a stop, as in "am 3. Oktober", and so need their own.
_OWN_RULES = ("da", "de", "fi", "pl", "sk")


class Piece(NamedTuple):
    start: int
    end: int
    # Otherwise it is code, JSON, a table or a heading, and is never split or reworded.
    is_prose: bool
    block: Literal["table", "heading"] | None = None


# One verdict splits its answer several times.
@lru_cache(maxsize=2)
def split(text: str, language: str = "en") -> Sequence[Piece]:
    """The text's parts in order, without the space between them or a list's markers."""
    whole = is_json(text)
    found = [] if whole else [piece for block in _blocks(text) for piece in _sentences(text, block, language)]
    trimmed = (_trimmed(text, piece) for piece in _joined(found, text) or [Piece(0, len(text), not whole)])
    return [piece for piece in trimmed if piece.start < piece.end]


def is_json(text: str) -> bool:
    """An object or an array, whole or cut off."""
    if re.match(r'\s*(?:[\[{]\s*)+"', text):
        return True
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def line_starts(text: str) -> list[int]:
    """Where each line starts, by the numbers that the parser gives them. The text's end comes last."""
    return [line.start() for line in _LINE.finditer(text)] + [len(text)]


def _joined(pieces: list[Piece], text: str) -> list[Piece]:
    """Markdown takes bare JSON and displayed maths for prose. No piece may start inside either."""
    spans, joined = _verbatim(text), list[Piece]()
    start, end = next(spans, (len(text), len(text)))
    for piece in pieces:
        while end <= piece.start < len(text):
            start, end = next(spans, (len(text), len(text)))
        if joined and start < piece.start:
            joined[-1] = joined[-1]._replace(end=piece.end)
        else:
            joined.append(piece._replace(is_prose=piece.is_prose and piece.start != start))
    return joined


def _verbatim(text: str) -> Iterator[tuple[int, int]]:
    end = failures = 0
    while opening := _VERBATIM.search(text, end):
        end = opening.end()
        if opening[0] == "$$":
            end = closing + 2 if (closing := text.find("$$", end)) >= 0 else len(text)
        elif failures == _MOST_FAILURES:
            continue
        else:
            try:
                end = _JSON.raw_decode(text, opening.start())[1]
            except (ValueError, RecursionError):
                failures += 1
                continue
        yield opening.start(), end


def _blocks(text: str) -> Iterator[Piece]:
    starts = line_starts(text)
    tokens = BLOCK_PARSER.parse(text)
    for token, inside in zip(tokens, [*tokens[1:], None], strict=False):
        if token.map is None:
            continue
        start, end = starts[token.map[0]], starts[token.map[1]]
        if token.type in ("fence", "code_block", "table_open", "heading_open"):
            yield Piece(start, end, is_prose=False, block=_BLOCKS.get(token.type))
        elif token.type == "paragraph_open" and inside:
            if not _YEAR.match(text, start):
                start = max(start, text.find(inside.content.partition("\n")[0], start, end))
                start += len(_TASK.findall(text[start : start + 8])[0])
            yield Piece(start, end, is_prose=not is_json(text[start:end]))


def _sentences(text: str, block: Piece, language: str) -> Iterator[Piece]:
    if not block.is_prose:
        yield block
        return
    masked = _INLINE_CODE.sub(lambda code: "X" * len(code[0]), text[block.start : block.end])
    for start, end in boundaries(masked.encode(errors="replace").decode(), language):
        yield Piece(block.start + start, block.start + end, is_prose=True)


def boundaries(paragraph: str, language: str) -> Iterator[tuple[int, int]]:
    """A long paragraph is read a window at a time. A window's last sentence may go on, so the next one starts there."""
    at, begun = 0, None
    rules = language if language in _OWN_RULES else "en"
    while at < len(paragraph):
        found = sentencex.get_sentence_boundaries(rules, paragraph[at : at + _WINDOW])
        spans = [(at + each["start_index"], at + each["end_index"]) for each in found] or [(at, at + _WINDOW)]
        if begun is not None:
            spans[0] = (begun, spans[0][1])
        if at + _WINDOW >= len(paragraph):
            yield from spans
            return
        yield from spans[:-1]
        begun = spans[-1][0]
        at = begun if spans[1:] else at + _WINDOW


def _trimmed(text: str, piece: Piece) -> Piece:
    own = text[piece.start : piece.end]
    start = piece.start + len(own) - len(own.lstrip())
    return piece._replace(start=start, end=start + len(own.strip()))
