"""Live calibration: what the labels say about all answers, and not just about those that were labelled.

People see every answer that is sent to review, and a random few of the others. So a label stands for
1 / (its chance of being queued) answers, and that again is divided by the share of its kind that is resolved.
Feedback and escalations have no known chance, and are left out of the weighted figures.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from knowsvc.protocol import Json
from knowsvc.review.samples import DRAWN, Labelled, Sample
from knowsvc.stats.weighted import WeightedFigures, effective, share, weighted_figures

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


def figures(sample: Sample) -> Json:
    counts = Counter(label.source for label in sample.labelled)
    # A request that opted out of audits had no chance of one, so its whole kind of traffic is left out.
    fair = [label for label in sample.labelled if label.source in DRAWN and label.audit_rate > 0]
    resolved = Counter(label.source for label in fair)
    weighted = risk = None
    if (
        fair
        and (resolved["audit"] or not sample.some_answered)
        and (resolved["review"] or not sample.drawn.get("review"))
    ):
        chances = (label.audit_rate if label.source == "audit" else 1 for label in fair)
        parts = (resolved[label.source] / sample.drawn[label.source] for label in fair)
        weights = [1 / (chance * part) for chance, part in zip(chances, parts, strict=True)]
        weighted, risk = _figures(fair, weights), _risk(fair, weights)
    return {
        "labels": {"total": counts.total(), "review": 0, "audit": 0, "feedback": 0, **counts},
        "unresolved": sum(sample.waiting.values()),
        "waiting": {kind: sample.waiting.get(kind, 0) for kind in DRAWN},
        "no_claim": {"labels": len(sample.no_claim), "wrong": sample.no_claim.count(False)},
        "ready": _ready(weighted, risk),
        "weighted": weighted and weighted.model_dump(),
        "risk": risk,
        "unweighted": _figures(sample.labelled, [1.0] * counts.total()).model_dump() if counts else None,
    }


def _ready(weighted: WeightedFigures | None, risk: Json | None) -> list[str]:
    """The weighted figures that rest on enough labels to be shown."""
    ready = [name for name, (count, enough) in ENOUGH.items() if weighted and getattr(weighted, count) >= enough]
    return [*ready, "risk"] if risk and risk["effective_labels"] >= ENOUGH_FOR_RISK else ready


def _risk(labelled: Sequence[Labelled], weights: Sequence[float]) -> Json | None:
    """How far the error among answers known under a `max_risk` is above what those requests asked for."""
    promised = [
        (not label.correct, label.max_risk, weight)
        for label, weight in zip(labelled, weights, strict=True)
        if label.knows and label.max_risk
    ]
    if not promised:
        return None
    wrong, allowed, mass = map(np.array, zip(*promised, strict=True))
    bounds, limit = share(wrong, mass).model_dump(), float(np.average(allowed, weights=mass))
    return {"effective_labels": effective(mass), "excess": {name: error - limit for name, error in bounds.items()}}


def _figures(labelled: Sequence[Labelled], weights: Sequence[float]) -> WeightedFigures:
    correct, confidence, knows, *_ = map(np.array, zip(*labelled, strict=True))
    return weighted_figures(correct, confidence, knows, np.array(weights))
