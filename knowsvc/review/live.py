"""Live calibration: what the labels say about all answers, and not just about those that were labelled.

People see every answer that is sent to review, and a random few of the others. So a label stands for
1 / (its chance of being queued) answers, and that again is divided by the share of its kind that is resolved.
An application's feedback has no known chance, and is left out of the weighted figures.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from knowsvc.protocol import Json
from knowsvc.review.tables import labels, verdicts
from knowsvc.stats.weighted import effective, share, weighted_figures


class Labelled(NamedTuple):
    """One labelled answer, with its verdict and its chance of an audit."""

    correct: bool
    confidence: float
    knows: bool
    source: str
    audit_rate: float
    max_risk: float | None = None


class Sample(NamedTuple):
    """One release's labelled answers, and the counts that weight them."""

    labelled: list[Labelled]
    # By kind, the answers that were drawn for a person, resolved or not.
    drawn: Mapping[str, int]
    # False where every answer went to review, so that no audit is needed to speak for the others.
    some_answered: bool = True
    # The labels on replies that seemed to claim nothing. They have no confidence, so they are counted apart.
    no_claim: Sequence[bool] = ()


def samples(connection: sa.Connection, since: float, only: str | None = None) -> dict[str, Sample]:
    confidence, knows = verdicts.c.knowledge["confidence"].as_float(), verdicts.c.knowledge["knows"].as_boolean()
    recent = (verdicts.c.created >= since, verdicts.c.release == only if only else sa.true())
    scored, reason = (*recent, confidence.is_not(None)), verdicts.c.knowledge["reason"].as_string()
    drawn: dict[str, dict[str, int]] = defaultdict(dict)
    counts = sa.select(verdicts.c.release, verdicts.c.drawn_as, sa.func.count())
    counts = counts.where(*scored, verdicts.c.drawn_as.in_(["review", "audit"]), verdicts.c.audit_rate > 0)
    for release, kind, count in connection.execute(counts.group_by(verdicts.c.release, verdicts.c.drawn_as)):
        drawn[release][kind] = count

    labelled: dict[str, list[Labelled]] = defaultdict(list)
    query = sa.select(
        verdicts.c.release, labels.c.correct, confidence, knows, labels.c.source, *verdicts.c["audit_rate", "max_risk"]
    )
    for release, *fields in connection.execute(query.select_from(labels.join(verdicts)).where(*scored)):
        labelled[release].append(Labelled(*fields))

    no_claim: dict[str, list[bool]] = defaultdict(list)
    unscored = sa.select(verdicts.c.release, labels.c.correct).select_from(labels.join(verdicts))
    for release, correct in connection.execute(unscored.where(*recent, reason == "no_claim")):
        no_claim[release].append(correct)

    def some_answered(release: str) -> bool:
        unseen = sa.exists().where(
            *scored, verdicts.c.release == release, verdicts.c.drawn_as.is_(None), verdicts.c.audit_rate > 0
        )
        return "audit" in drawn[release] or bool(connection.scalar(sa.select(unseen)))

    releases = sorted(drawn.keys() | labelled.keys() | no_claim.keys())
    return {
        release: Sample(labelled[release], drawn[release], some_answered(release), no_claim[release])
        for release in releases
    }


def figures(sample: Sample) -> Json:
    counts = Counter(label.source for label in sample.labelled)
    # A request that opted out of audits had no chance of one, so its whole kind of traffic is left out.
    fair = [label for label in sample.labelled if label.source != "feedback" and label.audit_rate > 0]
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
        "labels": {"total": counts.total(), **{source: counts[source] for source in ("review", "audit", "feedback")}},
        "unresolved": sum(sample.drawn.values()) - resolved.total(),
        "no_claim": {"labels": len(sample.no_claim), "wrong": sample.no_claim.count(False)},
        "weighted": weighted,
        "risk": risk,
        "unweighted": _figures(sample.labelled, [1.0] * counts.total()) if counts else None,
    }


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


def _figures(labelled: Sequence[Labelled], weights: Sequence[float]) -> Json:
    correct, confidence, knows, *_ = map(np.array, zip(*labelled, strict=True))
    return weighted_figures(correct, confidence, knows, np.array(weights)).model_dump()
