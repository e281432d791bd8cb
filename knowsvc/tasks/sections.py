"""Find the sections of a prompt that may be worked examples. Their passages read just as real sources do."""

from collections.abc import Sequence
from itertools import pairwise

from knowsvc.tasks.blocks import Block

_QUESTION_MARKS = ("?", "？", "؟")


def with_exchanges(text: str, blocks: Sequence[Block]) -> list[range]:
    """The blocks from each Markdown heading to the last answer under it. An answer follows a question and a label."""
    headings = [at for at, block in enumerate(blocks) if text.startswith("#", block.start)]
    found = []
    for first, end in pairwise([*headings, len(blocks)]):
        answers = [at for at in range(first + 3, end) if _is_answer(text, *blocks[at - 2 : at + 1])]
        if answers:
            found.append(range(first, answers[-1] + 1))
    return found


def _is_answer(text: str, question: Block, label: Block, block: Block) -> bool:
    return label.form == "lead" and block.form == "sentence" and text.endswith(_QUESTION_MARKS, 0, question.end)
