"""What each block of a prompt is for. Two small networks say so, and `scripts/prompts` fits them.

The first reads a block's words alone, through the encoder. The second corrects it by the block's shape, its place,
and what the first made of the blocks around it.
"""

import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from knowsvc.claims.network import Network, Vectors
from knowsvc.tasks import sections
from knowsvc.tasks.blocks import Block, Form, Gap

Speaker = Literal["system", "last_turn", "earlier_turn"]

BY_WORDS = Path(__file__).with_name("by_words.safetensors")
BY_PLACE = Path(__file__).with_name("by_place.safetensors")

# How many blocks are read: of a request, of one message, and in a row from either end of a message.
MOST_BLOCKS = 64
_MOST_OF_A_MESSAGE = 28
_MOST_FROM_AN_END = 8
# How much of a block is read. Bytes follow the count of tokens better than characters do, across scripts.
_MOST_BYTES = 140
_PLAINLY_A_SOURCE = 0.9
_SOFTENING = 0.003
# In blocks.
_NEAR = 8
_QUESTION_MARK = re.compile(r"[?？؟]")
_NUMBER = re.compile(r"\d+")
_SEPARATOR = re.compile(r"[,|/;、，،]")


class Purpose(IntEnum):
    SOURCE = 0
    # It announces sources, as "Context:" does.
    HEADING = 1
    # It asks for an answer from sources.
    FROM_SOURCES = 2
    # A persona, a rule of conduct, the time, an agent's environment, or a label or an instruction of a template.
    RULE = 3
    EXAMPLE = 4
    # The user's own words.
    QUESTION = 5
    # The same, where they set a calculation.
    SUM = 6
    # It asks for a choice.
    CHOOSE = 7
    OPTIONS = 8


@dataclass
class Message:
    """A system message or a user's turn, and what is known of its blocks so far."""

    index: int
    speaker: Speaker
    text: str
    blocks: list[Block]
    # The first network's probabilities, by the number of each block that it has read.
    read: dict[int, Vectors] = field(default_factory=dict)
    # The blocks of its worked examples.
    worked: list[int] = field(default_factory=list)

    def text_of(self, block: Block) -> str:
        return self.text[block.start : block.end]

    def words_of(self, block: Block) -> str:
        """What the encoder reads of a block: its start and its end, where a question shows itself."""
        whole = self.text_of(block).encode(errors="replace")
        if len(whole) > _MOST_BYTES:
            head = 2 * _MOST_BYTES // 3
            whole = whole[:head].rsplit(b" ", 1)[0] + b" " + whole[head - _MOST_BYTES :].split(b" ", 1)[-1]
        return whole.decode(errors="ignore")


class Round(NamedTuple):
    """The blocks that are read in one call of the encoder, and what takes the first network's row for each."""

    texts: list[str]
    keep: Callable[[Iterable[Vectors]], None]


@functools.cache
def shipped() -> tuple[Network, Network]:
    return Network.load(BY_WORDS), Network.load(BY_PLACE)


def read_words(messages: Sequence[Message], classify: Callable[[Sequence[str]], Vectors]) -> None:
    """Fill each message's `read`."""
    for wanted in rounds(messages):
        wanted.keep(classify(wanted.texts))


def rounds(messages: Sequence[Message]) -> Iterator[Round]:
    """As few blocks as will do, which the rows kept so far decide. Earlier turns get what is left of the cap."""
    earlier = [message for message in messages if message.speaker == "earlier_turn"]
    present = [message for message in messages if message.speaker != "earlier_turn"]
    left = MOST_BLOCKS
    for group in (present, earlier):
        while wanted := [(message, at) for message in group[:MOST_BLOCKS] for at in _next_blocks(message)][:left]:
            texts = [message.words_of(message.blocks[at]) for message, at in wanted]
            yield Round(texts, functools.partial(_keep_blocks, wanted))
            left -= len(wanted)
    for message in present[:MOST_BLOCKS]:
        found = sections.with_exchanges(message.text, message.blocks)
        if len(found) > 2 * _MOST_FROM_AN_END:
            found = found[:_MOST_FROM_AN_END] + found[-_MOST_FROM_AN_END:]
        if found:
            headings = [message.words_of(message.blocks[section.start]) for section in found]
            yield Round(headings, functools.partial(_keep_examples, message, found))


def _keep_blocks(wanted: Sequence[tuple[Message, int]], rows: Iterable[Vectors]) -> None:
    for (message, at), row in zip(wanted, rows, strict=True):
        message.read[at] = row


def _keep_examples(message: Message, found: Sequence[range], rows: Iterable[Vectors]) -> None:
    """A section with a question and its answer is an example if its heading says so. It may as well be an FAQ."""
    for section, row in zip(found, rows, strict=True):
        if row.argmax() == Purpose.EXAMPLE:
            message.worked += section


def _next_blocks(message: Message) -> list[int]:
    """A message is read from both ends, each as far as a source. If there is none, its middle is sampled."""
    count = len(message.blocks)
    ends = (range(count), range(count - 1, -1, -1))
    wanted = {at for end in ends for at in _next_from(message, end[:_MOST_FROM_AN_END])}
    if wanted or any(map(_is_plainly_a_source, message.read.values())):
        return sorted(wanted)
    middle = range(_MOST_FROM_AN_END, count - _MOST_FROM_AN_END)
    step = math.ceil(len(middle) / (_MOST_OF_A_MESSAGE - 2 * _MOST_FROM_AN_END)) or 1
    return [at for at in middle[::step] if at not in message.read]


def _next_from(message: Message, end: range) -> list[int]:
    for at in end:
        if at not in message.read:
            return [at]
        if _is_plainly_a_source(message.read[at]):
            break
    return []


def _is_plainly_a_source(probabilities: Vectors) -> bool:
    return bool(probabilities[Purpose.SOURCE] >= _PLAINLY_A_SOURCE)


def place_inputs(message: Message, messages: Sequence[Message]) -> Vectors:
    """The second network's row for each block of the message that was read, in their order."""
    order = sorted(message.read)
    own = np.array([message.read[at] for at in order])
    nothing = np.zeros((1, len(Purpose)))
    before, after = np.vstack([nothing, own[:-1]]), np.vstack([own[1:], nothing])
    around = [
        np.log(own + _SOFTENING),
        own,
        before,
        after,
        np.maximum.accumulate(before),
        np.maximum.accumulate(after[::-1])[::-1],
        np.array([_paragraph(message, at) for at in order]),
    ]
    whole = [own.mean(axis=0), _strongest(messages, "system"), _strongest(messages, "last_turn")]
    shapes = np.array([_shape(message, at) for at in order])
    return np.hstack([*around, np.tile(np.hstack(whole), (len(order), 1)), shapes], dtype=np.float32)


def _strongest(messages: Sequence[Message], speaker: Speaker) -> Vectors:
    rows = [np.zeros(len(Purpose), np.float32)]
    for message in messages:
        if message.speaker == speaker:
            rows += message.read.values()
    return np.asarray(np.max(rows, axis=0), np.float32)


def _paragraph(message: Message, at: int) -> Vectors:
    """What is known of a block's paragraph, as far as that lies near it. A word problem shows only as a whole."""
    first = last = at
    while first > max(0, at - _NEAR) and message.blocks[first].gap < Gap.PARAGRAPH:
        first -= 1
    while last + 1 < min(len(message.blocks), at + _NEAR) and message.blocks[last + 1].gap < Gap.PARAGRAPH:
        last += 1
    rows = [message.read[each] for each in range(first, last + 1) if each in message.read]
    texts = [message.words_of(block) for block in message.blocks[first : last + 1]]
    shape: list[float] = [
        sum(bool(_NUMBER.search(text)) for text in texts) / len(texts),
        any(_QUESTION_MARK.search(text) for text in texts),
        any(block.gap == Gap.LINE for block in message.blocks[first + 1 : last + 1]),
        math.log(len(texts)),
    ]
    return np.hstack([np.mean(rows, axis=0), np.max(rows, axis=0), shape], dtype=np.float32)


def _is_under_an_open_label(message: Message, at: int) -> bool:
    """Whether it follows a label that comes again at the message's end, as worked examples do."""
    ending = {message.text_of(block) for block in message.blocks[max(at + 1, len(message.blocks) - _NEAR) :]}
    leads = [block for block in message.blocks[max(0, at - 2) : at + 1] if block.form == "lead"]
    return bool(leads) and message.blocks[-1].form == "lead" and message.text_of(leads[-1]) in ending


def _shape(message: Message, at: int) -> list[float]:
    block, is_last = message.blocks[at], at == len(message.blocks) - 1
    following = None if is_last else message.blocks[at + 1]
    words = message.words_of(block)
    return [
        *(message.speaker == speaker for speaker in get_args(Speaker)),
        *(block.form == form for form in get_args(Form)),
        *(block.gap == gap for gap in Gap),
        *(following is not None and following.gap == gap for gap in Gap),
        following is not None and bool(following.items),
        at > 0 and bool(message.blocks[at - 1].items),
        at > 0 and message.blocks[at - 1].form in ("lead", "tag"),
        _is_under_an_open_label(message, at),
        at == 0,
        is_last,
        len(message.blocks) == 1,
        bool(_QUESTION_MARK.search(words)),
        words[-1:].isalnum(),
        min(len(_NUMBER.findall(words)), 3),
        min(len(_SEPARATOR.findall(words)), 4),
        math.log(min(block.end - block.start, 400)),
        math.log(min(len(message.text), 1000)),
    ]
