"""Cut the weak claims out of an answer, so that what is left is sound Markdown."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt

from knowsvc.claims.parts import Part
from knowsvc.protocol import Sentence
from knowsvc.text.sentences import BLOCK_PARSER, line_starts

_INLINE_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_PARAGRAPH, _TABLE, _LIST_ITEM = "paragraph_open", "table_open", "list_item_open"
_LEAVES = (_PARAGRAPH, _TABLE, "heading_open", "fence", "code_block")
# In text that Markdown has left as it is: the start of emphasis, of code, of a table, of brackets or of a quotation.
_OPENING = re.compile(r"""(?<!\w)[*_]+[^\s*_]|~~|[`|]|\([^()]*$|\[[^][]*$|\{[^{}]*$|“[^“”]*$|(?<!\S)"[^"]*$""")
# What is open for longer than this stays so to its paragraph's end.
_LONGEST_OPEN = 2000
# A code block, a heading or a row begins with the markers of the quotes and lists that it is in.
_MARKERS = re.compile(r"(?:>[ \t]*|[-*+] +)*")
_BLANK_LINE = re.compile(r"[ \t]*(?:\r\n|\r(?!\n)|\n)[ \t]*[\r\n]")


class Place(NamedTuple):
    """Where a line stands among the blocks. A block goes by the number of its first line."""

    outermost: int = 0
    # The list items and the table that it is in, from the outside.
    within: tuple[int, ...] = ()
    innermost: int | None = None
    form: str | None = None


class Item(NamedTuple):
    """The least that can be cut: a sentence, a list item without its sublists, a row, a heading or a code block."""

    start: int
    end: int
    # Among the answer's parts.
    parts: slice
    place: Place


def items_of(answer: str, parts: Sequence[Part]) -> list[Item]:
    starts = line_starts(answer)
    places = _places(answer, len(starts))
    items: list[Item] = []
    for number, part in enumerate(parts):
        line = bisect_right(starts, part.start) - 1
        place, end = places[line], part.end
        if place.form == _TABLE and line == place.innermost:  # The line under a header goes with it.
            end = len(answer[: starts[line + 2]].rstrip())
        if items and _goes_on(answer, items[-1], place):
            items[-1] = items[-1]._replace(end=end, parts=slice(items[-1].parts.start, number + 1))
        else:
            items.append(Item(part.start, end, slice(number, number + 1), place))
    return items


class Cut:
    """What is delivered of one answer. It takes the answer's items in their order, and never takes one back."""

    def __init__(self, omission: str, threshold: float) -> None:
        self.text = ""
        # The delivered parts, with their places in `text`.
        self.sentences: list[Sentence] = []
        self.removed = 0
        # Whether the first claim has passed. None until there is one.
        self.stands: bool | None = None
        # Where the last item ended in the answer.
        self.end = 0
        self._omission, self._threshold = omission, threshold
        self._last = Place()
        # The list items and tables whose first item was removed. All that is in them goes too.
        self._gone: set[int] = set()
        # While items are being removed: the last line break among them, with the markers after it.
        self._break: str | None = None
        self._written_in = 0

    def take(self, answer: str, item: Item, sentences: Sequence[Sentence]) -> bool:
        """Whether the item is delivered. `sentences` are its parts, with their places in the answer."""
        start = item.start
        # Later text can join a part to one that has been taken, as a line of dashes makes a heading of a paragraph.
        if is_joined := start < self.end:
            start = item.end - len(answer[self.end : item.end].lstrip())
        sentences = [each for each in sentences if each.end > start]
        claims = [each.confidence for each in sentences if each.kind == "claim"]
        passes = all(confidence is not None and confidence >= self._threshold for confidence in claims)
        passes &= self._gone.isdisjoint(item.place.within) and not (is_joined and self._break is not None)
        if passes:
            self._keep(answer, start, item, sentences)
        else:
            self._remove(answer, start, item)
            self.removed += len(claims)
        if claims and self.stands is None:
            self.stands = passes
        self.end, self._last = item.end, item.place
        return passes

    def finish(self, rest: str) -> None:
        """`rest` follows the last item."""
        if self._break is None:
            self.text += rest

    def _keep(self, answer: str, start: int, item: Item, sentences: Sequence[Sentence]) -> None:
        gap = answer[self.end : start]
        if self._break is not None:
            gap = self._parted(gap if "\n" in gap else self._break or gap, item)
        self.text += gap
        shift = len(self.text) - start
        self.text += answer[start : item.end]
        for sentence in sentences:
            begin = max(sentence.start, start)
            moved = {"text": answer[begin : sentence.end], "start": begin + shift, "end": sentence.end + shift}
            self.sentences.append(sentence.model_copy(update=moved))
        self._break, self._written_in = None, item.place.outermost

    def _remove(self, answer: str, start: int, item: Item) -> None:
        gap, place = answer[self.end : start], item.place
        opened = set(place.within) - set(self._last.within)
        self._gone |= opened
        if self._break is None and self._omission:
            is_row = place.form == _TABLE and not opened
            self.text += gap if place.within and place.form != _TABLE else self._parted(gap, item)
            self.text += _MARKERS.findall(answer[start : item.end])[0]
            self.text += f"| {self._omission} |" if is_row else self._omission
            self._break, self._written_in = "", place.outermost
        else:
            self._break = gap if "\n" in gap else self._break or ""

    def _parted(self, gap: str, item: Item) -> str:
        """With a blank line, where the item would otherwise run into another block."""
        if item.place.outermost == self._written_in or _BLANK_LINE.match(gap):
            return gap
        return "\n" + gap.lstrip(" \t") if "\n" in gap else "\n\n"


def _places(answer: str, lines: int) -> list[Place]:
    places = [Place()] * lines
    for token in BLOCK_PARSER.parse(answer):
        if token.map is None:
            continue
        first, end = token.map
        place = places[first]
        if token.level == 0:
            place = Place(first)
        if token.type in (_LIST_ITEM, _TABLE):
            place = place._replace(within=(*place.within, first))
        if token.type in _LEAVES:
            place = place._replace(innermost=first, form=token.type)
        places[first:end] = [place] * (end - first)
    return places


def _goes_on(answer: str, item: Item, place: Place) -> bool:
    """Whether a part at this place belongs to the item before it."""
    if _TABLE in (item.place.form, place.form):
        return False
    if place.within:
        return place.within == item.place.within
    return place == item.place and _is_left_open(answer[item.start : item.end])


def _is_left_open(text: str) -> bool:
    if len(text) > _LONGEST_OPEN:
        return True
    tokens = _INLINE_PARSER.parseInline(text)[0].children or ()
    return bool(_OPENING.search("".join(token.content for token in tokens if token.type == "text")))
