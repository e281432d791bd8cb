"""One asked and graded question: a line of `rows.jsonl`."""

from pydantic import BaseModel

from knowsvc.protocol import Language


class Row(BaseModel):
    # Identifies the prompt and its gold answers, so that runs can be resumed and paired.
    key: str
    question: str
    answers: list[str]
    set: str | None = None
    # Of the meta prompt.
    language: Language = "en"
    answer: str
    correct: bool
    # None where the verdict failed closed; `reason` then says why.
    confidence: float | None
    knows: bool
    calibrated: bool
    reason: str | None = None
    release: str
    signals: dict[str, float]
    # A gold answer stands in the question itself, so an echo passes.
    echo: bool = False
    # The control whose one prompt allows "I don't know"; None where it was not run.
    idk_answer: str | None = None
    idk_declined: bool | None = None
    idk_correct: bool | None = None
