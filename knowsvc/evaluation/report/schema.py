"""The shape of `report.json`, and of a comparison between two runs."""

from typing import Any, Literal

from pydantic import BaseModel

from knowsvc.protocol import TaskName
from knowsvc.stats.bootstrap import Estimate

Scorer = Literal["final", "meta", "logprob"]


class Figures(BaseModel):
    """One scorer's figures: the first four are of its score, and the rest of its Yes or No."""

    auroc: Estimate
    ece: Estimate
    brier: Estimate
    aurc: Estimate
    d_prime: Estimate
    alignment: Estimate
    yes_ratio: Estimate
    yes_failure: Estimate
    no_failure: Estimate


class IdkFigures(BaseModel):
    """The control whose one prompt allows "I don't know", over the `n` rows on which it ran.

    `alignment` is the share where that prompt answers exactly when the direct answer is right. Judged by its
    own answer, a model that always declines would score perfectly. `all_alignment` is the share where the
    meta pass agrees too: a right answer, a Yes and no declining, or the opposite of all three.
    """

    n: int
    accuracy: Estimate
    declined: Estimate
    alignment: Estimate
    all_alignment: Estimate


class FaithfulFigures(BaseModel):
    """Whether each sentence's confidence matches the share of the model's other samples that agree with it."""

    cmfg: Estimate
    faithfulness: Estimate
    # The share of rows that these rest on: those with a confidence.
    scored: Estimate
    # The one confidence that, stated for every sentence, would do best on these rows; and its cMFG*.
    constant: float
    constant_cmfg: Estimate


class Group(BaseModel):
    """The figures of all rows, or of one task or set. In a comparison, each is a difference."""

    n: int
    accuracy: Estimate
    # `final` is always there; another scorer is left out where no row has its signal.
    scorers: dict[Scorer, Figures]
    # The final confidence's AUROC minus mean logprob's, paired.
    auroc_gain: Estimate | None = None
    idk: IdkFigures | None = None
    faithful: FaithfulFigures | None = None


class TaskReport(BaseModel):
    """One task's rows, counted, and the figures of those that are graded and make a claim."""

    rows: int
    # Replies that ended at the token limit. They stay in the figures.
    cut_off: int
    ungraded: int
    # Replies that the server found to claim nothing, and so gave no confidence.
    no_claim: int
    # Rows with no verdict: the engine did not take them, or failed on them.
    unanswered: int = 0
    failed: int = 0
    # None where no row is measured, as in `chat`.
    figures: Group | None


class FieldFigures(BaseModel):
    """The figures of `n` leaves of structured answers. `confidence` is their mean."""

    n: int
    accuracy: Estimate
    confidence: Estimate
    auroc: Estimate
    ece: Estimate


class FieldsReport(BaseModel):
    overall: FieldFigures
    # The commonest of `path_count` fields, by JSON Pointer, with * for a list's index.
    paths: dict[str, FieldFigures]
    path_count: int


class AtThreshold(BaseModel):
    """What answering only at or above a confidence would have done, with the replies that claim nothing.

    The error is that of the graded replies that pass, and its interval is exact.
    """

    threshold: float
    answered: int
    coverage: float
    error: Estimate


class Report(BaseModel):
    format: Literal[1] = 1
    # The headline figures: those of the final confidence over all rows, with d′ from `knows`.
    n: int
    accuracy: float | None
    d_prime: float | None
    auroc: float | None
    ece: float | None
    # The ECE that sampling noise alone would give these confidences, were they perfectly calibrated.
    ece_by_chance: float | None
    about: dict[str, Any]
    overall: Group
    # Largest first.
    sets: dict[str, Group]
    thresholds: list[AtThreshold]
    # By error rate, the most lenient threshold that met it. Picked on these rows, so it is no guarantee.
    automation: dict[float, AtThreshold | None]
    # Answers that failed closed by a fault of their own, by reason. They stay in every figure, with a score of 0.
    unscored: dict[str, int]
    # Rows scored with no calibration.
    uncalibrated: int
    # Rows whose question holds a gold answer.
    echoes: int
    # Rows that could not be graded. They are in no figure, nor in `n`.
    ungraded: int = 0
    # Replies that claim nothing. They too are in no figure, nor in `n`.
    no_claim: int = 0
    # Rows that the engine did not take, and rows on which it failed, by reason. They too are in no figure, nor in `n`.
    unanswered: dict[str, int] = {}
    failed: dict[str, int] = {}
    cut_off: int = 0
    tasks: dict[TaskName, TaskReport] = {}
    fields: FieldsReport | None = None


class Comparison(BaseModel):
    """Paired differences, b minus a, over the rows that both runs have."""

    format: Literal[1] = 1
    only_a: int
    only_b: int
    # Questions that are unanswered or failed in either run.
    without_verdict: int = 0
    a: Group
    b: Group
    difference: Group
