"""What a request asks, and what it gives the model to answer from."""

from dataclasses import dataclass
from typing import NamedTuple

from knowsvc.protocol import Json, TaskName

SYSTEM_ROLES = ("system", "developer")


class Passage(NamedTuple):
    """A span of one message's text, or of one document's."""

    message: int | None
    document: int | None
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Layout:
    task: TaskName
    # What the user last asks, without the passages.
    question: str = ""
    passages: tuple[Passage, ...] = ()
    options: tuple[str, ...] = ()


def document_text(document: Json) -> str:
    """Its `text`, as chat templates read it; without one, its longest string."""
    text = document.get("text")
    strings = (value for value in document.values() if isinstance(value, str))
    return text if isinstance(text, str) else max(strings, key=len, default="")
