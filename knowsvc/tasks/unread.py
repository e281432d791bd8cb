"""What the blocks of a message are taken for where no model reads them. In doubt, long text is a source."""

import re

from knowsvc.tasks.blocks import Block, Gap
from knowsvc.tasks.purposes import Message, Purpose

# In bytes: the least that is a source, on lines before the question and anywhere else, and the longest word problem.
_APART, _LONG, _LONGEST_PROBLEM = 60, 200, 700
# The options are followed by at most so many blocks, such as an instruction and a label.
_AFTER_OPTIONS = 2
_ARITHMETIC = re.compile(r"\d[a-z)]? ?[+*×÷^=] ?\(?\d|\d [-/x] \d{1,3}\b")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def purposes_of(message: Message) -> list[Purpose]:
    if message.speaker == "last_turn":
        found = _of_last_turn(message)
    elif _size(message, message.blocks) >= _LONG:
        found = [Purpose.SOURCE] * len(message.blocks)
    else:
        found = [Purpose.RULE if message.speaker == "system" else Purpose.QUESTION] * len(message.blocks)
    for at, block in enumerate(message.blocks):
        if block.form == "empty":
            found[at] = Purpose.HEADING
    return found


def _of_last_turn(message: Message) -> list[Purpose]:
    """It asks in its last line, before any lettered options and any label that is left open."""
    blocks = message.blocks
    found = [Purpose.RULE] * len(blocks)
    end = len(blocks)
    for at in range(max(0, end - 1 - _AFTER_OPTIONS), end):
        if blocks[at].form == "lettered":
            found[at], end = Purpose.OPTIONS, at
    while end > 1 and blocks[end - 1].form == "lead":
        end -= 1
    if not end:
        return found
    start = start_of_line(blocks, end - 1)
    is_sum = looks_like_a_sum(message, blocks[start:end])
    if not is_sum and _size(message, blocks[start : end - 1]) >= _LONG:
        start = end - 1
    told = Purpose.SOURCE if _size(message, blocks[:start]) >= _APART else Purpose.QUESTION
    found[:end] = [told] * start + [Purpose.SUM if is_sum else Purpose.QUESTION] * (end - start)
    return found


def start_of_line(blocks: list[Block], at: int) -> int:
    """The first block of the line that holds this one."""
    while blocks[at].gap < Gap.LINE:
        at -= 1
    return at


def looks_like_a_sum(message: Message, line: list[Block]) -> bool:
    """Whether it has arithmetic, or is a few sentences that are thick with numbers."""
    if _size(message, line) > _LONGEST_PROBLEM:
        return False
    text = message.text[line[0].start : line[-1].end]
    sentences = sum(block.form == "sentence" for block in line)
    is_problem = sentences > 1 and len(_NUMBER.findall(text)) >= max(2, sentences - 1)
    return is_problem or bool(_ARITHMETIC.search(text))


def _size(message: Message, blocks: list[Block]) -> int:
    return len(message.text[blocks[0].start : blocks[-1].end].encode(errors="replace")) if blocks else 0
