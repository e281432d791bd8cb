"""One asked and graded question: a line of `rows.jsonl`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import BaseModel, model_validator

from knowsvc.calibration.examples import PooledStates
from knowsvc.errors import DataError, KnowsvcError
from knowsvc.protocol import Language, PartKind, TaskName
from knowsvc.tasks import Task, is_chat, task_of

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


class FailedRowsError(KnowsvcError):
    """Some questions failed, and the same run asks them again."""


class Belief(BaseModel):
    """The confidence given for a sentence, and the share of other samples that agree with it."""

    stated: float
    belief: float


class ClaimRow(BaseModel):
    """One claim of a reply, with all that a fit reads of it."""

    # The key of the task whose head weighs it.
    task: str
    # In the reply, or as a JSON Pointer.
    span: tuple[int, int] | None = None
    path: str | None = None
    is_answer: bool = False
    confidence: float | None = None
    # None where the reply's grade does not tell.
    correct: bool | None = None
    signals: dict[str, float]
    states: PooledStates | None = None


class FieldRow(BaseModel):
    """One leaf of a structured answer."""

    path: str
    confidence: float | None
    correct: bool | None = None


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
    # The hidden states of the meta pass.
    states: PooledStates | None = None
    claims: list[ClaimRow] = []
    reader: str | None = None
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
        return self.correct is None and self.has_verdict and not self.asks_no_claim

    @property
    def is_measured(self) -> bool:
        """It is graded, and its reply makes a claim. Only such rows are in a report's figures."""
        return self.correct is not None and not self.asks_no_claim and self.reason != "no_claim"

    @property
    def asks_no_claim(self) -> bool:
        return is_chat(self.task)

    @property
    def main_task(self) -> Task:
        return task_of(self.task, has_labels="option_log_odds" in self.signals)

    @property
    def is_structured(self) -> bool:
        """Its answer is JSON, a call, or one of a grammar's choices."""
        return self.main_task.is_structured

    @property
    def judged_claims(self) -> list[ClaimRow]:
        """A row that was not recorded has the signals of its weakest claim alone, which then stands for the reply."""
        return self.claims or [ClaimRow(task=self.main_task.key, correct=self.correct, signals=self.signals)]

    @property
    def is_well_formed(self) -> bool:
        """It states a confidence, and for no sentence a malformed one."""
        return "stated_confidence" in self.signals and self.beliefs != []

    def with_signals(self, signals: dict[str, float]) -> "Row":
        """A copy in which the row, and each of its claims, has these signals too."""
        claims = [claim.model_copy(update={"signals": claim.signals | signals}) for claim in self.claims]
        return self.model_copy(update={"signals": self.signals | signals, "claims": claims})

    def with_confidences(self, confidences: Sequence[float]) -> "Row":
        """A copy whose claims have these confidences, in their order."""
        pairs = zip(self.claims, confidences, strict=False)
        claims = [claim.model_copy(update={"confidence": confidence}) for claim, confidence in pairs]
        by_path = {claim.path: claim.confidence for claim in claims}
        fields = [
            leaf.model_copy(update={"confidence": by_path.get(leaf.path, leaf.confidence)}) for leaf in self.fields
        ]
        return self.model_copy(update={"claims": claims, "fields": fields})


def may_pass(reason: str | None) -> bool:
    return reason not in VERDICT_REASONS and reason not in UNANSWERED_REASONS


def by_reason(reasons: Iterable[str | None]) -> dict[str, int]:
    """How often each reason is given, the commonest first."""
    return dict(Counter(reason or "unknown" for reason in reasons).most_common())


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{rows:,} {reason}" for reason, rows in counts.items())


def failures(rows: Sequence[Row]) -> str | None:
    """How many of the rows failed and why, if any did."""
    counts = by_reason(row.failure for row in rows if row.failure)
    if not counts:
        return None
    return f"{sum(counts.values()):,} of {len(rows):,} questions failed ({listed(counts)})"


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


def split_key(key: str) -> tuple[str, int]:
    """The key of a row's question, and a number that is 0 but where a file repeats that question."""
    question, _, repeat = key.rpartition("-")
    # A stored label's key has a hyphen too, in its completion's id.
    return (question, int(repeat)) if question and repeat.isdecimal() else (key, 0)
