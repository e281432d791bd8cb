"""Live calibration: what the labels say about all answers, and not just about those that were labelled."""

from collections import Counter

import numpy as np

from knowsvc.protocol import Json
from knowsvc.review.samples import DRAWN, Labelled, Sample
from knowsvc.review.weighting import LabelArrays, Weighting, weigh
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.tally import Floats
from knowsvc.stats.weighted import LooseTotal, WeightedFigures, effective, share, weighted_figures

# A figure is shown once it rests on this many effective labels, of the kind that it needs. The rule counts labels and
# ignores the interval's width, or it would show just the samples that agree by luck.
ENOUGH = {
    "accuracy": ("effective_labels", 50),
    "coverage": ("effective_labels", 50),
    "brier": ("effective_labels", 50),
    "error_among_known": ("effective_known", 50),
    "error_among_others": ("effective_others", 50),
    "auroc": ("effective_rarer", 25),
    "d_prime": ("effective_rarer", 25),
    "ece": ("effective_labels", 200),
    "reliability": ("effective_labels", 200),
}
ENOUGH_FOR_RISK = 50
# No decision on a review can change these: an answer that is sent there is not known, whether or not it is right.
_WITHOUT_REVIEWS = ("coverage", "error_among_known", "risk")
# More rows than this, in the place of undecided reviews, would not change the digits shown.
_MOST_REVIEW_ROWS = 1000


def figures(sample: Sample) -> Json:
    counts = Counter(label.source for label in sample.labelled)
    weighted, risk, ready = None, None, []
    if weighting := weigh(sample):
        weighted = _figures(weighting.columns, weighting.weights, weighting.loose_total)
        risk = _risk(weighting)
        ready = _ready(weighted, risk)
        if weighting.misses_reviews:
            weighted = _without_reviews(weighted, weighting)
            ready = [name for name in ready if name in _WITHOUT_REVIEWS]
    return {
        "labels": {"total": counts.total(), "review": 0, "audit": 0, "feedback": 0, **counts},
        "unresolved": sum(sample.waiting.values()),
        "waiting": {kind: sample.waiting.get(kind, 0) for kind in DRAWN},
        "no_claim": {"labels": len(sample.no_claim), "wrong": sample.no_claim.count(False)},
        "ready": ready,
        "weighted": weighted and weighted.model_dump(),
        "risk": risk,
        "unweighted": _unweighted(sample.labelled),
    }


def _ready(weighted: WeightedFigures, risk: Json | None) -> list[str]:
    """The weighted figures that rest on enough labels to be shown."""
    ready = [name for name, (count, enough) in ENOUGH.items() if getattr(weighted, count) >= enough]
    if risk and risk["effective_labels"] >= ENOUGH_FOR_RISK:
        ready.append("risk")
    return ready


def _risk(weighting: Weighting) -> Json | None:
    """How far the error among answers known under a `max_risk` is above what those requests asked for."""
    columns = weighting.columns
    promised = columns.promised
    if not promised.any():
        return None
    mass = weighting.weights[promised]
    bounds = share(~columns.correct[promised], mass).model_dump()
    limit = float(np.average(columns.max_risk[promised], weights=mass))
    return {"effective_labels": effective(mass), "excess": {name: error - limit for name, error in bounds.items()}}


def _without_reviews(of_audits: WeightedFigures, weighting: Weighting) -> WeightedFigures:
    """What the audits alone show of all answers, while no review is decided."""
    blanks: Json = {name: Estimate(value=None) for name in ENOUGH if name not in _WITHOUT_REVIEWS}
    blanks |= {"reliability": [], "effective_labels": 0.0, "effective_others": 0.0, "effective_rarer": 0.0}
    rows = min(round(weighting.effective_reviews), _MOST_REVIEW_ROWS)
    knows = np.append(weighting.columns.knows, np.zeros(rows, dtype=bool))
    weights = np.append(weighting.weights, np.full(rows, weighting.review_weight / rows))
    return of_audits.model_copy(update=blanks | {"coverage": share(knows, weights)})


def _unweighted(labelled: list[Labelled]) -> Json | None:
    if not labelled:
        return None
    return _figures(LabelArrays.of(labelled), np.ones(len(labelled))).model_dump()


def _figures(columns: LabelArrays, weights: Floats, loose: LooseTotal | None = None) -> WeightedFigures:
    return weighted_figures(columns.correct, columns.confidence, columns.knows, weights, loose)
