"""Fit a calibration's heads to graded rows."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, StratifiedKFold, cross_val_predict

from knowsvc.calibration.heads import PROBE_SIGNAL, Calibration, Head, HeadName, StateProbe, Term
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import DataError
from knowsvc.evaluation.rows import Row, only_graded, unpack_state
from knowsvc.evaluation.split import question_hash
from knowsvc.stats.tally import Floats

FEWEST_ROWS = 50
FEWEST_OF_A_KIND = 10

_EARLY = ("meta_log_odds", "meta_mass")
_SAMPLES = ("agreement", "lead_agreement")
# The log-odds say the same, on the scale that a logistic model reads.
_UNUSED = ("meta_yes",)
# Inverse ridge penalties. The choice by cross-validation is what lets a few hundred rows carry 15 signals.
_STRENGTHS = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 10)
# A hidden state has about as many numbers as there are rows.
_PROBE_STRENGTHS = (0.0001, 0.0003, 0.001, 0.003, 0.01)
_RANGE = (0.5, 99.5)


def fit(
    rows: Sequence[Row], model: ModelIdentity, source: Literal["shipped", "own"], answers_only: Sequence[Row] = ()
) -> Calibration:
    """Rows that failed closed or declined are left out: no head is asked about such answers.

    `answers_only` are rows that a meta adapter was trained on. Their meta pass flatters; their answers are as ever.
    """
    rows = only_graded(rows)
    scored = [row for row in rows if is_scored(row)]
    if len(scored) < min(FEWEST_ROWS, len(rows) / 2):
        ((reason, count),) = Counter(row.reason for row in rows if not is_scored(row)).most_common(1)
        hint = ". A model that reasons first needs a higher --max-tokens" if reason == "empty_answer" else ""
        raise DataError(f"Too few rows could be scored: {count} of {len(rows)} have the reason {reason}{hint}")
    check_enough(scored)
    names = [name for name in scored[0].signals if name not in (*_SAMPLES, *_UNUSED, PROBE_SIGNAL)]
    if further := [row for row in answers_only if is_scored(row)]:
        after = _stacked(_head([*scored, *further], [name for name in names if name not in _EARLY]), scored, _EARLY)
    else:
        after = _head(scored, names)
    heads: dict[HeadName, Head] = {"after": after, "early": _head(scored, _EARLY)}
    sampled = [row for row in scored if _SAMPLES[0] in row.signals]
    with suppress(DataError):  # Live traffic may hold a few requests with samples among many without.
        check_enough(sampled)
        heads["samples"] = _stacked(heads["after"], sampled, _SAMPLES)
    languages = Counter(row.language for row in scored).most_common()
    prompts = {language: META_PROMPTS[language] for language, count in languages if count >= FEWEST_OF_A_KIND}
    return Calibration(source=source, model=model, meta_prompts=prompts, heads=heads)


def with_probe(
    calibration: Calibration, rows: Sequence[Row], answers_only: Sequence[Row] = ()
) -> tuple[Calibration, list[Row]]:
    """With a probe on the rows' hidden states, and a head that reads it. Also returns the rows with its signal.

    Each row's signal is from a probe that was fitted without that row: its own would flatter, and mislead the head.
    """
    own, further = ([row for row in part if is_scored(row) and row.state] for part in (rows, answers_only))
    check_enough(own)
    states, labels = (
        np.stack([unpack_state(str(row.state)) for row in own + further]),
        [r.correct for r in own + further],
    )
    search, mean, spread = _search(states, own + further, _PROBE_STRENGTHS)
    standard = (states - mean) / spread
    unseen = cross_val_predict(search.best_estimator_, standard, labels, cv=search.cv, method="decision_function")
    probed = [row.with_signal(PROBE_SIGNAL, value) for row, value in zip(own, unseen.tolist(), strict=False)]
    bias, weights = _unscaled(search, mean, spread)
    heads = calibration.heads | {"probe": _stacked(calibration.heads["after"], probed, [PROBE_SIGNAL])}
    others = [row for row in rows if not (is_scored(row) and row.state)]
    probe = StateProbe(bias=bias, weights=weights)
    return calibration.model_copy(update={"heads": heads, "probe": probe}), [*probed, *others]


def is_scored(row: Row) -> bool:
    return row.correct is not None and row.reason is None and "max_tail_mass" in row.signals


def check_enough(rows: Sequence[Row]) -> None:
    right = sum(bool(row.correct) for row in rows)
    if len(rows) < FEWEST_ROWS:
        raise DataError(
            f"Too few rows: {len(rows)} scored answers are left for the fit, and it needs {FEWEST_ROWS}. "
            "Give at least 120 different questions, and better a few hundred"
        )
    if min(right, len(rows) - right) < FEWEST_OF_A_KIND:
        raise DataError(
            f"The rows are too alike: of the {len(rows)} for the fit, {right} are right and {len(rows) - right} "
            f"wrong, and it needs {FEWEST_OF_A_KIND} of each. Add {'harder' if 2 * right > len(rows) else 'easier'} "
            "questions, or check the gold answers"
        )


def _head(rows: Sequence[Row], names: Sequence[str]) -> Head:
    values, ranges = _held(rows, names)
    bias, weights = _logistic(values, rows)
    return Head(bias=bias, terms=_terms(names, weights, ranges), rows=len(rows))


def _stacked(base: Head, rows: Sequence[Row], names: Sequence[str]) -> Head:
    """`base`, rescaled, plus further signals: few parameters, as the rows that have them are few."""
    values, ranges = _held(rows, names)
    bias, (scale, *weights) = _logistic(np.column_stack([[base.logit(row.signals) for row in rows], values]), rows)
    rescaled = {name: term.model_copy(update={"weight": scale * term.weight}) for name, term in base.terms.items()}
    return Head(bias=bias + scale * base.bias, terms=rescaled | _terms(names, weights, ranges), rows=len(rows))


def _held(rows: Sequence[Row], names: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    values = np.array([[row.signals[name] for name in names] for row in rows])
    ranges = np.percentile(values, _RANGE, axis=0)
    return np.clip(values, ranges[0], ranges[1]), ranges.T


def _terms(names: Sequence[str], weights: Sequence[float], ranges: NDArray[np.float64]) -> dict[str, Term]:
    triples = zip(names, weights, ranges.tolist(), strict=True)
    return {name: Term(weight=weight, low=low, high=high) for name, weight, (low, high) in triples}


def _folds(rows: Sequence[Row]) -> Any:
    """A repeated question stays in one fold, or the penalty would be chosen on rows that the fit has seen."""
    groups, correct = [question_hash(row.question) for row in rows], np.array([row.correct for row in rows])
    if len(set(groups)) < len(groups):
        fold = np.array([int(group, 16) // 100 % 5 for group in groups])
        if all(0 < correct[fold == number].sum() < (fold == number).sum() for number in range(5)):
            return PredefinedSplit(fold)
    return StratifiedKFold(5, shuffle=True, random_state=0)


def _logistic(values: NDArray[np.float64], rows: Sequence[Row]) -> tuple[float, list[float]]:
    return _unscaled(*_search(values, rows, _STRENGTHS))


def _search(values: NDArray[Any], rows: Sequence[Row], strengths: Sequence[float]) -> tuple[Any, Floats, Floats]:
    """A fit on the standardised values, and their mean and spread."""
    mean, spread = values.mean(axis=0), values.std(axis=0)
    spread[spread < 1e-9] = 1
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": strengths}, scoring="neg_log_loss", cv=_folds(rows))
    return search.fit((values - mean) / spread, [row.correct for row in rows]), mean, spread


def _unscaled(search: Any, mean: Floats, spread: Floats) -> tuple[float, list[float]]:
    """The bias and weights on the values' own scales."""
    weights = search.best_estimator_.coef_[0].astype(float) / spread
    return float(search.best_estimator_.intercept_[0] - weights @ mean), weights.tolist()
