"""What the suite is made of: families of questions, each with a ladder from easy to hard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from knowsvc.evaluation.questions import Question
from knowsvc.protocol import TaskName

HARDEST = 3
_T = TypeVar("_T")


@dataclass(frozen=True)
class Family:
    """Questions of one template. A fit holds whole families out, so that it cannot learn a template."""

    name: str
    task: TaskName
    # Gives one question at a level from 0 to `HARDEST`, or several that share a passage.
    make: Callable[[Random, int], Sequence[Question]]


def at_level(draw: Random, ranked: Sequence[_T], level: int) -> _T:
    """One of these, which run from famous to obscure. Each level's part is larger than the one before."""
    start, end = (round(len(ranked) * (each / (HARDEST + 1)) ** 1.5) for each in (level, level + 1))
    return draw.choice(ranked[start:end] or [ranked[min(start, len(ranked) - 1)]])
