"""Cut a message into blocks by its structure alone: sentences, leads, tags, lists, code and JSON."""

import json
import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Literal, NamedTuple

from knowsvc.tasks import lists
from knowsvc.text.sentences import boundaries

# A `lead` ends with a colon, as a label does. A `tag` opens an element, and an `empty` one has nothing in it.
# A `border` only parts two blocks: a closing tag, a rule or a fence. No caller sees one.
Form = Literal["sentence", "lead", "tag", "empty", "list", "lettered", "code", "json", "border"]

_TAG = r"<\u200b?(?P<closes>/)?(?P<name>[^\W\d][\w-]{0,40})(?: [^<>\n]{0,200})?>"
_CLOSING_TAG = re.compile(r"<\u200b?/([\w-]{1,41})>")
_SPACE = re.compile(r"\s*")
_MARK = re.compile(
    rf"{_TAG}|(?P<code>^```\w[^\n`]{{0,20}}\n(?s:.*?)(?:\n```|\Z))"
    r'|(?P<json>\{(?=\s{0,40}")|\[(?=\s{0,40}["{]))'
    r"|^[ \t]{0,8}[-=#*_~]{3,80}[ \t\r]{0,8}$|\"\"\"|'''|```",
    re.MULTILINE,
)
_JSON = json.JSONDecoder()
# Each bracket that opens no whole JSON costs a reading of the text. After this many, the rest are taken for prose.
_MOST_FAILURES = 20
_LINE = re.compile(r"\S[^\n]*")
_STOP = re.compile(r"[.!?。！？؟।]\s*\S")
_COLON = re.compile(r":[*_]{0,2}(?=\s|\Z)|：")
_LETTER = re.compile(r"[^\W_]")


class Gap(IntEnum):
    """What parts a block from the one before it. A tag, a rule and a fence count as a new paragraph."""

    COLON = 0
    SENTENCE = 1
    LINE = 2
    PARAGRAPH = 3


class Block(NamedTuple):
    start: int
    end: int
    form: Form
    items: tuple[str, ...] = ()
    gap: Gap = Gap.PARAGRAPH


def blocks_of(text: str, *, is_system: bool) -> list[Block]:
    """In order. A system message's list of sentences is cut into them, since it may hold both rules and facts."""

    def in_prose(start: int, end: int) -> Iterator[Block]:
        listed = (each for each in lists.find(text, start, end) if not (is_system and each.is_of_sentences))
        found = (Block(each.start, each.end, "lettered" if each.is_lettered else "list", each.items) for each in listed)
        return _filled(found, start, end, lambda start, end: _sentences(text, start, end))

    blocks: list[Block] = []
    for block in _filled(_marked(text), 0, len(text), in_prose):
        if block.form != "border" and _LETTER.search(text, block.start, block.end):
            blocks.append(block._replace(gap=_gap(text, blocks[-1], block)) if blocks else block)
    return blocks


def _filled(
    found: Iterator[Block], start: int, end: int, between: Callable[[int, int], Iterator[Block]]
) -> Iterator[Block]:
    """The blocks that were found, with those that `between` makes of the text around them."""
    for block in found:
        yield from between(start, block.start)
        yield block
        start = block.end
    yield from between(start, end)


def _marked(text: str) -> Iterator[Block]:
    """Tags, borders, code and JSON. A tag that is never closed is a word of its sentence."""
    closed = set(_CLOSING_TAG.findall(text))
    end = failures = 0
    while mark := _MARK.search(text, end):
        start, end = mark.span()
        if mark["name"]:
            if mark["name"] in closed:
                yield _tag(text, mark)
        elif mark["json"]:
            if failures == _MOST_FAILURES:
                continue
            try:
                value, end = _JSON.raw_decode(text, start)
            except (ValueError, RecursionError):
                failures += 1
                continue
            yield Block(start, end, "json", _strings(value))
        else:
            yield Block(start, end, "code" if mark["code"] else "border")


def _tag(text: str, mark: re.Match[str]) -> Block:
    if mark["closes"]:
        return Block(mark.start(), mark.end(), "border")
    after = next(_SPACE.finditer(text, mark.end())).end()
    return Block(mark.start(), mark.end(), "empty" if _CLOSING_TAG.match(text, after) else "tag")


def _strings(value: object) -> tuple[str, ...]:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return tuple(value)
    return ()


def _sentences(text: str, start: int, end: int) -> Iterator[Block]:
    for line in _LINE.finditer(text, start, end):
        spans = [(0, len(line[0]))]
        if _STOP.search(line[0]):
            spans = list(boundaries(line[0].encode(errors="replace").decode(), "en"))
        for first, last in spans:
            yield from _at_colon(text, line.start() + first, line.start() + last)


def _at_colon(text: str, start: int, end: int) -> Iterator[Block]:
    """A sentence, or its leads and the rest of it."""
    for colon in _COLON.finditer(text, start, end):
        yield _trimmed(text, start, colon.end(), "lead")
        start = colon.end()
    yield _trimmed(text, start, end, "sentence")


def _trimmed(text: str, start: int, end: int, form: Form) -> Block:
    own = text[start:end]
    start += len(own) - len(own.lstrip())
    return Block(start, start + len(own.strip()), form)


def _gap(text: str, before: Block, block: Block) -> Gap:
    between = text[before.end : block.start]
    if between.strip() or between.count("\n") > 1 or block.form in ("tag", "empty"):
        return Gap.PARAGRAPH
    if "\n" in between:
        return Gap.LINE
    return Gap.COLON if before.form == "lead" else Gap.SENTENCE
