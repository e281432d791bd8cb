"""Fit on one part of an operator's rows; certify, and meet the active calibration, on the rest."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from knowsvc.calibration.adapting import FEWEST_TO_ADAPT
from knowsvc.calibration.fitting import FEWEST_ROWS
from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.inheriting import inherit
from knowsvc.calibration.risk import RiskBound
from knowsvc.calibration.spread import Spread
from knowsvc.calibration.start import Start
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import DataError
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.calibrating.rejudging import Rejudge, confidence_by, probed, rejudge
from knowsvc.evaluation.report import Comparison, compare
from knowsvc.evaluation.rows import Row, only_graded
from knowsvc.evaluation.split import is_held_out, question_hash
from knowsvc.protocol import Json, Language, PartKind

FEWEST_HELD_OUT = 30
# Fewer held-out rows than this refuse a fit from the general calibration only if they show clearly that it is worse.
_TELLING = 100


@dataclass(frozen=True)
class NewCalibration:
    calibration: Calibration
    fitted: list[Row]
    # Judged by the new calibration.
    held_out: list[Row]
    active: Calibration | None
    # The held-out rows, as the active one judges them.
    before: list[Row]
    starts_from_active: bool = False

    @cached_property
    def comparison(self) -> Comparison:
        """The new calibration minus the active one, on the held-out rows."""
        return compare(self.before, self.held_out)

    @property
    def worse(self) -> str | None:
        """Why this should not replace the active calibration, if it shouldn't."""
        change = self.comparison.difference.scorers["final"]
        is_trusted = self.starts_from_active and len(self.held_out) < _TELLING and change.brier.side_of(0) <= 0
        if change.brier.value is not None and change.brier.value > 1e-9 and not is_trusted:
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
    unseen_sources: Collection[str] = (),
    start: Start | None = None,
    model_labelled: Collection[str] = (),
) -> NewCalibration:
    """`trained` holds the hashes of questions that the release learnt from: those would flatter the fit.

    Where only its meta pass learnt from them, their answers still serve. `uniform` holds the keys of the rows that
    are a uniform sample of the traffic, where not all are: only those certify a risk. What `active` knows of other
    tasks is kept, and so are its heads that read one of `unseen_sources`. `model_labelled` holds the keys
    of the rows that a model has graded with no gold answer, or has written: those certify nothing either.
    """
    answers_only: list[Row] = []
    fitted: list[Row] = []
    held_out: list[Row] = []
    for row in map(_as_outlined, only_graded(rows)):
        if question_hash(row.question) not in trained:
            (held_out if is_held_out(row.question) else fitted).append(row)
        elif not answers_trained:
            answers_only.append(row)
    calibration, fitted = fitting.fit(fitted, model, "own", answers_only, start)
    check_questions([row.question for row in (*fitted, *held_out)], has_start=start is not None)
    before = rejudge(held_out, active)
    general = start.general if start else None
    inherited = inherit(calibration, general if active and active.needs_word_rules else active, unseen_sources)
    held_out = [probed(row, inherited) for row in held_out]
    fitted = [_with_kept_probes(row, inherited) for row in fitted]

    languages = calibration.meta_prompts
    typical = [row for row in (*fitted, *held_out) if uniform is None or row.key in uniform]
    certain = [row for row in typical if is_held_out(row.question) and row.key not in model_labelled]
    # A repeated question is no further evidence, and the binomial test would count it as such.
    sample = list({question_hash(row.question): row for row in reversed(certain)}.values())
    heads, again = {}, Rejudge(inherited)
    for name, head in calibration.heads.items():
        scores = partial(_scores, head, languages, again)
        measured = [row for row in typical if row.is_measured]
        found = {
            "bound": _bound(scores(fitted), scores(sample)),
            "spread": _spread([score for score, _ in scores(measured) if not math.isnan(score)]),
            "model_labelled": bool(scores([row for row in fitted if row.key in model_labelled])),
        }
        heads[name] = head.model_copy(update=found)
    calibration = inherited.model_copy(update={"heads": inherited.heads | heads})
    starts_from_active = start is not None and (active is None or active.source == "shipped")
    return NewCalibration(calibration, fitted, rejudge(held_out, calibration), active, before, starts_from_active)


def check_questions(questions: Sequence[str], *, has_start: bool) -> None:
    """Raises `DataError` where they are too few. A command asks this before the model spends any time on them."""
    fits = {question_hash(question): not is_held_out(question) for question in questions}
    fitted, held_out = sum(fits.values()), len(fits) - sum(fits.values())
    to_fit, to_check = (FEWEST_TO_ADAPT, FEWEST_TO_ADAPT // 2) if has_start else (FEWEST_ROWS, FEWEST_HELD_OUT)
    if fitted < to_fit or held_out < to_check:
        raise DataError(
            f"Too few rows: {fitted} different ones are for the fit and {held_out} for checking it, "
            f"where {to_fit} and {to_check} are needed. "
            f"Give at least {fitting.ADVISED_QUESTIONS[to_fit]} different questions, and better a few hundred"
        )


def certifies(calibration: Calibration) -> bool:
    return any(head.bound and head.bound.threshold(1) is not None for head in calibration.heads.values())


def _with_kept_probes(row: Row, calibration: Calibration) -> Row:
    """A fitted claim keeps the signal of the probe that never saw it, and gains those of the inherited ones."""
    pairs = zip(probed(row, calibration).claims, row.claims, strict=True)
    claims = [new.model_copy(update={"signals": new.signals | old.signals}) for new, old in pairs]
    return row.model_copy(update={"claims": claims})


def _as_outlined(row: Row) -> Row:
    """The word rules may have judged it. The new calibration will go by the encoder's kinds, so its bound must too."""
    if row.kind is None or row.reason not in (None, "no_claim", "model_declined"):
        return row
    verdicts: dict[PartKind, Json] = {
        "claim": {"reason": None},
        "no_claim": {"reason": "no_claim", "confidence": None, "knows": False},
        "declines": {"reason": "model_declined", "confidence": 0.0, "knows": False},
    }
    return row.model_copy(update=verdicts[row.kind])


def _scores(
    head: Head, languages: Collection[Language], again: Rejudge, rows: Sequence[Row]
) -> list[tuple[float, bool]]:
    """The confidence and the grade of each of the head's rows. A row that no threshold lets through has NaN.

    A reply that seems to claim nothing passes every threshold, so a wrong one is an error that the bound must count.
    """

    def score(row: Row) -> float:
        if row.reason == "no_claim" and not row.correct:
            return 1.0
        confidence = confidence_by(head, row, again) if row.reason is None and row.language in languages else None
        return math.nan if confidence is None else confidence

    return [(score(row), bool(row.correct)) for row in fitting.rows_of(head, rows)]


def _bound(fitted: Sequence[tuple[float, bool]], held_out: Sequence[tuple[float, bool]]) -> RiskBound:
    fit_scores, scores = ([score for score, _ in rows] for rows in (fitted, held_out))
    fit_correct, correct = ([is_right for _, is_right in rows] for rows in (fitted, held_out))
    return RiskBound.measure(fit_scores, scores, correct, fit_correct=fit_correct)


def _spread(confidences: Sequence[float]) -> Spread | None:
    return Spread.of(confidences) if len(confidences) >= FEWEST_ROWS else None
