"""Read a request's layout."""

from collections.abc import Callable, Sequence

from knowsvc.claims.network import Vectors
from knowsvc.protocol import TaskName
from knowsvc.tasks.base import Prompt
from knowsvc.tasks.layout import Layout

Encode = Callable[[Sequence[str]], Vectors]
_LONGEST_QUESTION = 300


def needs_encoder(prompt: Prompt) -> bool:
    return False


def read_layout(prompt: Prompt, encode: Encode | None, named: TaskName | None = None) -> Layout:
    """`named` is the task that the request has named, if it has."""
    question = prompt.last_turn.strip().rpartition("\n")[2][-_LONGEST_QUESTION:]
    if prompt.schema is not None:
        return Layout(named or "fields", question, prompt.everything)
    if prompt.choices:
        return Layout(named or "choice", question, options=tuple(prompt.choices))
    if prompt.documents or sum(map(len, prompt.texts)) > _LONGEST_QUESTION:
        return Layout(named or "grounded", question, prompt.everything)
    return Layout(named or "recall", question)
