"""Verdicts by their completion, and their labels: one each, where a person's outranks the application's."""

import time
from typing import Any

import sqlalchemy as sa

from knowsvc.errors import NotFoundError, RequestError
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.review import marks, paging
from knowsvc.review.conversations import MESSAGES, PARTS
from knowsvc.review.database import insert
from knowsvc.review.records import REQUEST_PARTS, Caller
from knowsvc.review.tables import labels, reviews, verdicts

_item = reviews.alias("item")
_OF_THE_VERDICT = (_item.c.completion_id == verdicts.c.completion_id) & (_item.c.choice == verdicts.c.choice)
# A count, since for an EXISTS PostgreSQL may first read every item.
_UNDECIDED = sa.select(sa.func.count()).where(
    _OF_THE_VERDICT, _item.c.kind != "escalation", _item.c.status != "resolved"
)
# An undecided audit's confidence is hidden from reviewers, on every route.
UNDECIDED_AUDIT = verdicts.c.audited & (_UNDECIDED.correlate(verdicts).scalar_subquery() > 0)
# Feedback on a withheld answer is about the message that replaced the draft, and on a reused one about a person's.
_DELIVERED = verdicts.c.knowledge["action"].as_string().in_(["answered", "hedged"])
ABOUT_THE_DRAFT = (labels.c.source != "feedback") | _DELIVERED
# A label replaces one from its own source, or from a source before it here. A random draw is worth the most.
_REPLACES = {"feedback": ["feedback"], "escalation": ["feedback", "escalation"]}


def stored_knowledge(knowledge: Json) -> Json:
    """A verdict from before there were profiles names none."""
    return {"profile": DEFAULT_PROFILE} | knowledge


def visible_verdicts(connection: sa.Connection, completion_id: str, caller: Caller) -> list[Json]:
    hidden = sa.select(verdicts.c.choice).where(verdicts.c.completion_id == completion_id, UNDECIDED_AUDIT)
    if caller.sees_all and connection.scalar(hidden.where(caller.may_see(), ~caller.owns()).limit(1)) is not None:
        raise RequestError("This verdict is hidden until its audit is decided", code="audit_undecided", status=403)
    return list(verdicts_of(connection, completion_id, caller).values())


def verdicts_of(connection: sa.Connection, completion_id: str, caller: Caller) -> dict[int, Json]:
    found = sa.select(verdicts.c.choice, verdicts.c.knowledge).where(verdicts.c.completion_id == completion_id)
    rows = connection.execute(found.where(caller.may_see()).order_by(verdicts.c.choice)).all()
    if not rows:
        message = f"There is no verdict on {completion_id!r}. Synthetic requests and mode 'off' leave none"
        raise NotFoundError(message, param="completion_id", code="verdict_not_found")
    return {row.choice: stored_knowledge(row.knowledge) for row in rows}


def feedback(
    connection: sa.Connection, completion_id: str, choice: int, correct: bool, answer: str | None, caller: Caller
) -> Json:
    """Store an application's label, and return the label that now holds.

    The answer is kept only beside a stored question, since alone it could train nothing.
    """
    if choice not in verdicts_of(connection, completion_id, caller):
        raise RequestError(f"{completion_id} has no choice {choice}", param="choice")
    item = (reviews.c.completion_id == completion_id, reviews.c.choice == choice)
    connection.execute(sa.update(reviews).where(*item, reviews.c.status != "resolved").values(answer=answer))
    put(connection, completion_id, choice, correct, "feedback")
    held = sa.select(labels).where(labels.c.completion_id == completion_id, labels.c.choice == choice)
    return dict(connection.execute(held).mappings().one())


def put(connection: sa.Connection, completion_id: str, choice: int, correct: bool, source: str) -> None:
    if source == "escalation":
        own = (verdicts.c.completion_id == completion_id, verdicts.c.choice == choice)
        if not connection.scalar(sa.select(_DELIVERED).where(*own)):
            return  # The application never had the draft, so it escalated some other text.
    label = {"correct": correct, "source": source, "created": time.time()}
    statement = insert(connection, labels).values(completion_id=completion_id, choice=choice, **label)
    replaceable = labels.c.source.in_(_REPLACES[source]) if source in _REPLACES else sa.true()
    connection.execute(
        statement.on_conflict_do_update(index_elements=labels.primary_key, set_=label, where=replaceable)
    )


def withdraw(connection: sa.Connection, item: Any) -> None:
    """Take back the label of an item that is undecided again, or gone. The verdict's other decisions give it anew."""
    verdict = {"completion_id": item.completion_id, "choice": item.choice}
    connection.execute(sa.delete(labels).filter_by(**verdict, source=item.kind))
    seen = sa.select(*reviews.c["correct", "kind"]).filter_by(**verdict, status="resolved", answered_with=None)
    for other in connection.execute(seen.order_by(reviews.c.resolved)).all():
        put(connection, item.completion_id, item.choice, other.correct, other.kind)


def page(connection: sa.Connection, caller: Caller, profile: str | None, limit: int, after: str) -> Json:
    """Every label with its verdict, and with its text where that is stored."""
    completion_id, _, choice = after.partition(":")
    columns = (
        *labels.c["completion_id", "choice", "correct", "source"],
        *verdicts.c["knowledge", "signals_key", "language", "audited", "created", "profile"],
        *reviews.c["draft", "answer", "details", "decisions"],
        MESSAGES,
        PARTS,
    )
    # An answer that was escalated may have several items. The label has the text of the one that gave it.
    gave_it = (_item.c.kind == labels.c.source) | (labels.c.source == "feedback")
    giver = sa.select(_item.c.id).where(_OF_THE_VERDICT, gave_it).order_by(_item.c.resolved.desc().nulls_last())
    its_item = reviews.c.id == giver.limit(1).correlate(labels, verdicts).scalar_subquery()
    query = (
        sa.select(*columns)
        .select_from(labels.join(verdicts).outerjoin(reviews, its_item))
        .where(~UNDECIDED_AUDIT, ABOUT_THE_DRAFT, caller.may_see(), caller.lists(verdicts.c.profile, profile))
        .where(sa.tuple_(*labels.primary_key) > sa.tuple_(sa.literal(completion_id), sa.literal(int(choice or 0))))
    )
    query = query.order_by(*labels.primary_key)
    sizes = connection.scalars(query.with_only_columns(paging.SIZE).limit(limit + 1)).all()
    rows = connection.execute(query.limit(count := paging.fitting(sizes[:limit]))).all()
    has_more = bool(rows) and len(sizes) > count
    return {"object": "list", "data": [_label(row._asdict()) for row in rows], "has_more": has_more}


def _label(row: Json) -> Json:
    details, decisions = (row.pop("parts") or {}) | (row.pop("details") or {}), row.pop("decisions") or [{}]
    row["knowledge"] = stored_knowledge(row["knowledge"])
    if row["correct"] and row["answer"] is None:
        row["answer"] = row["draft"] or None
    parts = {name: details.get(name) for name in (*REQUEST_PARTS, "draft_tool_calls")}
    # Feedback is the application's own word, whatever a reviewer marked on a twin.
    decision = {} if row["source"] == "feedback" else decisions[-1]
    return {
        "id": f"{row['completion_id']}:{row['choice']}",
        **row,
        **parts,
        "tool_calls": decisions[-1].get("tool_calls"),
        **marks.as_label(details, decision),
    }
