"""A row of a question set, and the options for reading one."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Question:
    """A question with its gold answers, or with a reply that has already been graded."""

    question: str
    """Where the row has `messages`, the text of the last user message."""
    answers: tuple[str, ...] = ()
    """Any one counts. Empty where no answer is right, and on a graded row without gold answers."""
    messages: tuple[dict[str, Any], ...] | None = None
    context: str | None = None
    set: str | None = None
    language: str | None = None
    response: str | None = None
    """Set together with `correct`, or not at all."""
    correct: bool | None = None


@dataclass(frozen=True, slots=True)
class Columns:
    """How to read a file where the defaults don't fit: its columns' names, its sheet and its encoding."""

    question: str | None = None
    answer: str | None = None
    context: str | None = None
    set: str | None = None
    response: str | None = None
    correct: str | None = None
    sheet: str | None = None
    encoding: str | None = None
