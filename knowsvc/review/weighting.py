"""How many answers each label stands for.

People see every answer that is sent to review, and a random few of the others. So an audit stands for 1 / (its rate)
answers. Each kind of label is then scaled up to speak for the undecided items of its kind too. Feedback and escalations
have no known chance, and get no weight.

Where the rate has changed, three audits at a low rate would outweigh hundreds at a high one, and no figure could rest
on that. So every rate below a *floor* counts as the floor. That weighs the periods of a low rate as less than their
traffic, until they have audits enough to speak for it.
"""

from typing import NamedTuple, Self

import numpy as np

from knowsvc.review.samples import DRAWN, Labelled, Sample
from knowsvc.stats.tally import Floats
from knowsvc.stats.weighted import Flags, LooseTotal, effective, effective_counts

# A lower floor must leave this many effective labels of each sort, or as many as the highest floor leaves.
_KEPT = {"effective_labels": 200, "effective_known": 200, "effective_others": 50, "effective_rarer": 25, "risk": 200}


class LabelArrays(NamedTuple):
    """Labelled answers, with an array for each field. `max_risk` is NaN where a request had none."""

    correct: Flags
    confidence: Floats
    knows: Flags
    is_audit: Flags
    audit_rate: Floats
    max_risk: Floats

    @classmethod
    def of(cls, labelled: list[Labelled]) -> Self:
        correct, confidence, knows, sources, audit_rate, max_risk = zip(*labelled, strict=True)
        return cls(
            correct=np.array(correct, dtype=bool),
            confidence=np.array(confidence),
            knows=np.array(knows, dtype=bool),
            is_audit=np.array(sources) == "audit",
            audit_rate=np.array(audit_rate, dtype=float),
            max_risk=np.array(max_risk, dtype=float),
        )

    @property
    def promised(self) -> Flags:
        """The answers that were known under a `max_risk`."""
        return self.knows & ~np.isnan(self.max_risk)


class Weighting(NamedTuple):
    columns: LabelArrays
    weights: Floats
    # The weight of all reviews, decided or not, and how many reviews of equal weight would make it as sure.
    review_weight: float
    effective_reviews: float

    @property
    def misses_reviews(self) -> bool:
        """Whether answers went to review, and no label speaks for them."""
        return bool(self.review_weight and self.columns.is_audit.all())

    @property
    def loose_total(self) -> LooseTotal | None:
        """A few reviews at a high rate can make up the weight that many decided ones share."""
        rows = ~self.columns.is_audit
        if 0 < self.effective_reviews < rows.sum():
            return LooseTotal(rows, 1 / self.effective_reviews - 1 / int(rows.sum()))
        return None


def drawn_labels(sample: Sample) -> list[Labelled]:
    """A request that opted out of audits had no chance of one, so its whole kind of traffic is left out."""
    return [label for label in sample.labelled if label.source in DRAWN and label.audit_rate > 0]


def weigh(sample: Sample) -> Weighting | None:
    """The weights at the lowest floor that costs no figure. None until a label speaks for the delivered answers."""
    labelled = drawn_labels(sample)
    if not labelled:
        return None
    columns = LabelArrays.of(labelled)
    if sample.some_answered and not columns.is_audit.any():
        return None
    *lower_rates, highest_rate = sorted({rate for _, rate in sample.drawn})
    even = _at_floor(highest_rate, columns, sample)
    needed = {name: min(count, _KEPT[name]) for name, count in _counts(even).items()}
    for floor in lower_rates:
        weighting = _at_floor(floor, columns, sample)
        if all(count >= needed[name] for name, count in _counts(weighting).items()):
            return weighting
    return even


def _at_floor(floor: float, columns: LabelArrays, sample: Sample) -> Weighting:
    totals, squares = dict.fromkeys(DRAWN, 0.0), dict.fromkeys(DRAWN, 0.0)
    for (kind, rate), drawn in sample.drawn.items():
        chance = rate if kind == "audit" else 1
        weight = min(1, rate / floor) / chance
        totals[kind] += drawn * weight
        squares[kind] += drawn * weight**2

    weights = np.where(columns.is_audit, 1 / np.maximum(columns.audit_rate, floor), 1)
    for kind, rows in (("audit", columns.is_audit), ("review", ~columns.is_audit)):
        if rows.any():
            weights[rows] *= totals[kind] / weights[rows].sum()
    effective_reviews = totals["review"] ** 2 / squares["review"] if totals["review"] else 0
    return Weighting(columns, weights, totals["review"], effective_reviews)


def _counts(weighting: Weighting) -> dict[str, float]:
    columns, weights = weighting.columns, weighting.weights
    return effective_counts(columns.correct, columns.knows, weights) | {"risk": effective(weights[columns.promised])}
