"""Fit on one part of an operator's rows; certify, and meet the active calibration, on the rest."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from knowsvc.calibration.fitting import FEWEST_ROWS
from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.risk import RiskBound
from knowsvc.common.identity import ModelIdentity
from knowsvc.core.policy import Policy
from knowsvc.errors import DataError
from knowsvc.evaluation import fitting
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.report import Comparison, compare
from knowsvc.evaluation.rows import Row, only_graded
from knowsvc.evaluation.split import is_held_out, question_hash
from knowsvc.protocol import SAMPLES, Abstention, Language
from knowsvc.signals import offered, states
from knowsvc.signals.base import Offer

FEWEST_HELD_OUT = 30


@dataclass(frozen=True)
class Candidate:
    calibration: Calibration
    fitted: list[Row]
    # Judged by the new calibration.
    held_out: list[Row]
    # How many of those the risk bound rests on.
    certifying: int
    active: Calibration | None

    @cached_property
    def comparison(self) -> Comparison:
        """The new calibration minus the active one, on the held-out rows."""
        return compare(rejudge(self.held_out, self.active), self.held_out)

    @property
    def worse(self) -> str | None:
        """Why this should not replace the active calibration, if it shouldn't."""
        change = self.comparison.difference.scorers["final"]
        if change.brier.value is not None and change.brier.value > 1e-9:
            return f"its Brier score on the held-out rows is {change.brier.value:.4f} higher than the active one's"
        if change.auroc.side_of(0) < 0:
            return "its AUROC on the held-out rows is clearly lower than the active one's"
        if self.active and certifies(self.active) and not certifies(self.calibration):
            return "the active one certifies a risk and it certifies none, so max_risk would withhold every answer"
        return None


def calibrate(
    rows: Sequence[Row],
    model: ModelIdentity,
    active: Calibration | None,
    trained: Collection[str] = (),
    *,
    answers_trained: bool = True,
    uniform: Collection[str] | None = None,
) -> Candidate:
    """`trained` holds the hashes of questions that the release learnt from: those would flatter the fit.

    Where only its meta pass learnt from them, their answers still serve. `uniform` holds the keys of the rows that
    are a uniform sample of the traffic, where not all are: only those certify a risk.
    """
    answers_only: list[Row] = []
    fitted: list[Row] = []
    held_out: list[Row] = []
    for row in only_graded(rows):
        if question_hash(row.question) not in trained:
            (held_out if is_held_out(row.question) else fitted).append(row)
        elif not answers_trained:
            answers_only.append(row)
    calibration, fitted = fitting.fit(fitted, model, "own", answers_only)
    _check_counts([row.question for row in (*fitted, *held_out)])
    held_out = [_probed(row, calibration) for row in held_out]

    languages = calibration.meta_prompts
    # A repeated question is no further evidence, and the binomial test would count it as such.
    distinct = {question_hash(row.question): row for row in reversed(held_out) if uniform is None or row.key in uniform}
    sample = list(distinct.values())
    heads = {name: _certified(head, fitted, sample, languages) for name, head in calibration.heads.items()}
    calibration = calibration.model_copy(update={"heads": heads})
    return Candidate(calibration, fitted, rejudge(held_out, calibration), len(sample), active)


def check_questions(questions: Sequence[Question]) -> None:
    """Refuse too few before the model spends any time on them."""
    _check_counts([question.question for question in questions])


def rejudge(rows: Sequence[Row], calibration: Calibration | None, head: str = "after") -> list[Row]:
    """The rows as a server with this calibration would have judged them. Only a probe's signal depends on it."""
    rows = [_probed(row, calibration) for row in rows]
    policies: dict[tuple[Language, bool], Policy] = {}
    for language, has_state in {(row.language, states.SIGNAL in row.signals) for row in rows}:
        decide, samples = "early" if head == "early" else "after", SAMPLES if head == "samples" else 0
        options = Abstention.parse({"decide": decide, "samples": samples, "language": language}, "flag")
        policies[language, has_state] = Policy.choose(options, "", calibration, 0.5, offered(Offer(options, has_state)))

    def rejudged(row: Row) -> Row:
        if row.reason is not None:
            return row
        verdict = policies[row.language, states.SIGNAL in row.signals].judge(row.signals)
        return row.model_copy(update=verdict.model_dump(include={"confidence", "knows", "calibrated", "reason"}))

    return [rejudged(row) for row in rows]


def _probed(row: Row, calibration: Calibration | None) -> Row:
    probe = calibration.probes.get("answer") if calibration else None
    if probe and row.states and (value := row.states.value_of(probe)) is not None:
        return row.with_signals({states.SIGNAL: value})
    return row


def certifies(calibration: Calibration) -> bool:
    head = calibration.heads.get("after")
    return bool(head and head.bound and head.bound.threshold(1) is not None)


def _check_counts(questions: Sequence[str]) -> None:
    fits = {question_hash(question): not is_held_out(question) for question in questions}
    fitted, held_out = sum(fits.values()), len(fits) - sum(fits.values())
    if fitted < FEWEST_ROWS or held_out < FEWEST_HELD_OUT:
        raise DataError(
            f"Too few rows: {fitted} different ones are for the fit and {held_out} for checking it, "
            f"where {FEWEST_ROWS} and {FEWEST_HELD_OUT} are needed. "
            "Give at least 120 different questions, and better a few hundred"
        )


def _certified(head: Head, fitted: Sequence[Row], held_out: Sequence[Row], languages: Collection[Language]) -> Head:
    def scores(rows: Sequence[Row]) -> list[float]:
        """NaN for a row that no threshold lets through."""
        usable = (
            row.reason is None and row.language in languages and head.terms.keys() <= row.signals.keys() for row in rows
        )
        return [head.confidence(row.signals) if ok else math.nan for row, ok in zip(rows, usable, strict=True)]

    correct, fit_correct = ([bool(row.correct) for row in rows] for rows in (held_out, fitted))
    bound = RiskBound.measure(scores(fitted), scores(held_out), correct, fit_correct=fit_correct)
    return head.model_copy(update={"bound": bound})
