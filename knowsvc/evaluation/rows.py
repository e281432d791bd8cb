"""One asked and graded question: a line of `rows.jsonl`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import BaseModel, model_validator

from knowsvc.calibration.examples import PooledStates
from knowsvc.errors import DataError
from knowsvc.protocol import Language, PartKind, TaskName

TOO_LONG = "prompt_too_long"
REFUSED = "refused_by_engine"
# The reasons of a verdict on what the model said. Only rows with one of these are graded, and kept for a rerun.
VERDICT_REASONS = (
    None,
    "empty_answer",
    "incomplete",
    "malformed_confidence",
    "model_declined",
    "no_claim",
    "risk_not_certified",
    "too_many_fields",
    "tool_call",
)
# The engine did not take all of the request, or of its meta pass. Every other reason is a failure that may pass.
UNANSWERED_REASONS = (TOO_LONG, "prompt_truncated", "meta_prompt_too_long", REFUSED)


class Belief(BaseModel):
    """Of one sentence: the confidence given for it, and the share of other samples that agree with it."""

    stated: float
    belief: float


class ClaimSignals(BaseModel):
    """What was read from one scored part of an answer. A row itself has those of its first."""

    signals: dict[str, float]
    states: PooledStates | None = None


class FieldRow(BaseModel):
    """One leaf of a structured answer. Where its row is for a fit, one that the model chose has signals and states."""

    path: str
    confidence: float | None
    correct: bool | None = None
    signals: dict[str, float] = {}
    states: PooledStates | None = None


class Row(BaseModel):
    # Identifies the prompt and its gold answers, so that runs can be resumed and paired.
    key: str
    question: str
    answers: list[str]
    set: str | None = None
    # Of the meta prompt.
    language: Language = "en"
    task: TaskName = "recall"
    answer: str
    # The reply ended at the token limit.
    cut_off: bool = False
    # None where the reply is ungraded or has no verdict. Such a row is counted, and in no figure, fit, bound or gate.
    correct: bool | None
    # None where the verdict failed closed; `reason` then says why.
    confidence: float | None
    knows: bool
    calibrated: bool
    traits: tuple[str, ...] = ()
    reason: str | None = None
    release: str
    signals: dict[str, float]
    # A gold answer stands in the question itself, so an echo passes.
    echo: bool = False
    # The control whose one prompt allows "I don't know"; None where it was not run.
    idk_answer: str | None = None
    idk_declined: bool | None = None
    idk_correct: bool | None = None
    # For each sentence that has a confidence; None where no samples were drawn.
    beliefs: list[Belief] | None = None
    fields: list[FieldRow] = []
    # These are set where the row is for a fit.
    meta_prompt: str | None = None
    kind: PartKind | None = None
    states: PooledStates | None = None
    further_claims: list[ClaimSignals] = []
    # Why a pass failed, even if the verdict did without it.
    pass_failure: str | None = None

    @model_validator(mode="after")
    def _graded_only_with_a_verdict(self) -> Self:
        if not self.has_verdict:
            self.correct = None
        return self

    @property
    def has_verdict(self) -> bool:
        return self.reason in VERDICT_REASONS

    @property
    def is_unanswered(self) -> bool:
        return self.reason in UNANSWERED_REASONS

    @property
    def failure(self) -> str | None:
        """What went wrong that may go right when it is asked again."""
        if may_pass(self.reason):
            return self.reason
        return self.pass_failure

    @property
    def is_kept(self) -> bool:
        """A rerun need not ask it again."""
        return self.has_verdict and not self.failure

    @property
    def is_ungraded(self) -> bool:
        """Its reply should have a grade, and the grader gave none."""
        return self.correct is None and self.has_verdict and self.task != "chat"

    @property
    def is_measured(self) -> bool:
        """It is graded, and its reply makes a claim. Only such rows are in a report's figures."""
        return self.correct is not None and self.task != "chat" and self.reason != "no_claim"

    @property
    def is_structured(self) -> bool:
        """Its answer is JSON, a call, or one of a grammar's choices."""
        return self.task == "fields" or "option_log_odds" in self.signals

    @property
    def is_well_formed(self) -> bool:
        """It states a confidence, and for no sentence a malformed one."""
        return "stated_confidence" in self.signals and self.beliefs != []

    def with_signals(self, signals: dict[str, float]) -> "Row":
        return self.model_copy(update={"signals": self.signals | signals})


def may_pass(reason: str | None) -> bool:
    return reason not in VERDICT_REASONS and reason not in UNANSWERED_REASONS


def by_reason(reasons: Iterable[str | None]) -> dict[str, int]:
    """How often each is given, the commonest first."""
    return dict(Counter(reason or "unknown" for reason in reasons).most_common())


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{rows:,} {reason}" for reason, rows in counts.items())


def only_graded(rows: Sequence[Row]) -> list[Row]:
    """Raises `DataError` where there are rows, and none is graded."""
    graded = [row for row in rows if row.correct is not None]
    if rows and not any(row.has_verdict for row in rows):
        reasons = listed(by_reason(row.reason for row in rows))
        raise DataError(f"None of the {len(rows):,} questions got an answer with a verdict: {reasons}")
    if rows and not graded:
        raise DataError(
            f"None of the {len(rows):,} replies could be graded. Check the gold answers, or use a judge that "
            "says Yes or No: name one with --judge-model or --judge-url"
        )
    return graded
