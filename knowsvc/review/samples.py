"""The labelled answers that the live figures rest on, read from the database by release and task."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from knowsvc.review.items import UNRESOLVED
from knowsvc.review.labels import ABOUT_THE_DRAFT
from knowsvc.review.tables import labels, reviews, verdicts

# The kinds of item that are drawn with a known chance.
DRAWN = ("review", "audit")

# Of all profiles together, so that the query's cost has a bound.
_RECENT_ANSWERS = 2000
_KNOWLEDGE = verdicts.c.knowledge
_CONFIDENCE = _KNOWLEDGE["confidence"].as_float()
_KNOWS = _KNOWLEDGE["knows"].as_boolean()
# The first release stored no task.
_TASK = sa.func.coalesce(_KNOWLEDGE["task"].as_string(), "recall").label("task")


class Labelled(NamedTuple):
    """One labelled answer, with its verdict and its chance of an audit."""

    correct: bool
    confidence: float
    knows: bool
    source: str
    audit_rate: float
    max_risk: float | None = None


@dataclass
class Sample:
    """Labelled answers, and the counts that weight them."""

    labelled: list[Labelled] = field(default_factory=list)
    # By kind and audit rate, the answers that were drawn for a person, resolved or not.
    drawn: dict[tuple[str, float], int] = field(default_factory=dict)
    # False where every answer went to review, so that no audit is needed to speak for the others.
    some_answered: bool = True
    # By kind, those of the drawn answers that a person can still decide.
    waiting: dict[str, int] = field(default_factory=dict)
    # The labels on replies that seemed to claim nothing. They have no confidence, so they are counted apart.
    no_claim: list[bool] = field(default_factory=list)
    # `knows` of some recent answers that nobody was shown. The next audits will be like them.
    recent_flags: list[bool] = field(default_factory=list)
    # The same answers by task, where these are all of a release's.
    tasks: dict[str, "Sample"] = field(default_factory=dict)

    def has_drawn(self, kind: str) -> bool:
        return any(drawn_as == kind for drawn_as, _ in self.drawn)


def by_release(connection: sa.Connection, since: float, profile: str, only: str | None = None) -> dict[str, Sample]:
    of_release = verdicts.c.release == only if only else sa.true()
    recent = (verdicts.c.profile == profile, of_release, verdicts.c.created >= since)
    scored = (*recent, _CONFIDENCE.is_not(None))
    open_to_audit = (*scored, verdicts.c.audit_rate > 0)
    found: dict[str, dict[str, Sample]] = defaultdict(lambda: defaultdict(Sample))

    item = sa.and_(*(reviews.c[key.name] == key for key in verdicts.primary_key), reviews.c.kind == verdicts.c.drawn_as)
    groups = (verdicts.c.release, _TASK, verdicts.c.drawn_as, verdicts.c.audit_rate)
    counts = sa.select(*groups, sa.func.count(), sa.func.count(reviews.c.id))
    counts = counts.outerjoin(reviews, item & UNRESOLVED).where(*open_to_audit, verdicts.c.drawn_as.in_(DRAWN))
    counts = counts.group_by(verdicts.c.release, "task", "drawn_as", "audit_rate")
    for release, task, kind, rate, drawn, waiting in connection.execute(counts):
        part = found[release][task]
        part.drawn[kind, rate] = drawn
        part.waiting[kind] = part.waiting.get(kind, 0) + waiting

    columns = (labels.c.correct, _CONFIDENCE, _KNOWS, labels.c.source)
    labelled = _of_labels(_TASK, *columns, *verdicts.c["audit_rate", "max_risk"]).where(*scored)
    for release, task, *fields in connection.execute(labelled):
        found[release][task].labelled.append(Labelled(*fields))

    no_claim: dict[str, list[bool]] = defaultdict(list)
    unscored = _of_labels(labels.c.correct).where(*recent, _KNOWLEDGE["reason"].as_string() == "no_claim")
    for release, correct in connection.execute(unscored):
        no_claim[release].append(correct)

    def some_answered(sample: Sample, *among: sa.ColumnElement[bool]) -> bool:
        unseen = sa.exists().where(*open_to_audit, *among, verdicts.c.drawn_as.is_(None))
        return sample.has_drawn("audit") or bool(connection.scalar(sa.select(unseen)))

    samples = {}
    for release in sorted(found.keys() | no_claim.keys()):
        samples[release] = whole = _pooled(found[release].values())
        whole.no_claim, whole.tasks = no_claim[release], dict(sorted(found[release].items()))
        whole.some_answered = some_answered(whole, verdicts.c.release == release)
        for task, part in whole.tasks.items():
            part.some_answered = some_answered(part, verdicts.c.release == release, _TASK.in_([task]))
    for release, task, knows in _recent_flags(connection, since, profile):
        whole = samples.setdefault(release, Sample())
        whole.recent_flags.append(knows)
        if task in whole.tasks:
            whole.tasks[task].recent_flags.append(knows)
    return samples


def _recent_flags(connection: sa.Connection, since: float, profile: str) -> Iterable[tuple[str, str, bool]]:
    columns = (*verdicts.c["profile", "release"], _TASK, _KNOWS.label("knows"), _CONFIDENCE.label("confidence"))
    unseen = sa.select(*columns).where(verdicts.c.drawn_as.is_(None), verdicts.c.created >= since)
    newest = unseen.order_by(verdicts.c.created.desc()).limit(_RECENT_ANSWERS).subquery()
    flags = sa.select(newest.c.release, newest.c.task, newest.c.knows)
    return connection.execute(flags.where(newest.c.profile == profile, newest.c.confidence.is_not(None)))


def older_labels(connection: sa.Connection, since: float, profile: str) -> dict[str, int]:
    """By release, how many labels are on answers from before the window."""
    counts = _of_labels(sa.func.count()).where(verdicts.c.profile == profile, verdicts.c.created < since)
    return {row.release: row[1] for row in connection.execute(counts.group_by(verdicts.c.release))}


def _of_labels(*columns: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(verdicts.c.release, *columns).select_from(labels.join(verdicts)).where(ABOUT_THE_DRAFT)


def _pooled(parts: Iterable[Sample]) -> Sample:
    labelled, drawn, waiting = [], Counter[tuple[str, float]](), Counter[str]()
    for part in parts:
        labelled += part.labelled
        drawn.update(part.drawn)
        waiting.update(part.waiting)
    return Sample(labelled, dict(drawn), waiting=dict(waiting))
