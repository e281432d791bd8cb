"""Verdicts by their completion, and their labels: one each, where a person's outranks the application's."""

import time

import sqlalchemy as sa

from knowsvc.errors import NotFoundError, RequestError
from knowsvc.protocol import Json
from knowsvc.review.database import insert
from knowsvc.review.records import Caller
from knowsvc.review.tables import labels, reviews, verdicts

# An undecided audit's confidence is hidden from reviewers, on every route.
_UNDECIDED_AUDIT = verdicts.c.audited & sa.exists().where(
    reviews.c.completion_id == verdicts.c.completion_id,
    reviews.c.choice == verdicts.c.choice,
    reviews.c.status != "resolved",
).correlate(verdicts)


def visible_verdicts(connection: sa.Connection, completion_id: str, caller: Caller) -> list[Json]:
    hidden = sa.select(verdicts.c.choice).where(verdicts.c.completion_id == completion_id, _UNDECIDED_AUDIT)
    if caller.sees_all and connection.scalar(hidden.where(verdicts.c.owner != caller.owner).limit(1)) is not None:
        raise RequestError("This verdict is hidden until its audit is decided", code="audit_undecided", status=403)
    return list(verdicts_of(connection, completion_id, caller).values())


def verdicts_of(connection: sa.Connection, completion_id: str, caller: Caller) -> dict[int, Json]:
    found = sa.select(verdicts.c.choice, verdicts.c.knowledge).where(verdicts.c.completion_id == completion_id)
    rows = connection.execute(found.where(caller.may_see()).order_by(verdicts.c.choice)).all()
    if not rows:
        message = f"There is no verdict on {completion_id!r}. Synthetic requests and mode 'off' leave none"
        raise NotFoundError(message, param="completion_id", code="verdict_not_found")
    return {row.choice: row.knowledge for row in rows}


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
    label = {"correct": correct, "source": source, "created": time.time()}
    statement = insert(connection, labels).values(completion_id=completion_id, choice=choice, **label)
    replaceable = labels.c.source == "feedback"
    connection.execute(
        statement.on_conflict_do_update(index_elements=labels.primary_key, set_=label, where=replaceable)
    )


def page(connection: sa.Connection, limit: int, after: str) -> Json:
    """Every label with its verdict, and with its text where that is stored."""
    completion_id, _, choice = after.partition(":")
    columns = (
        *labels.c["completion_id", "choice", "correct", "source"],
        *verdicts.c["knowledge", "signals_key", "language", "audited", "created"],
        *reviews.c["messages", "draft", "answer"],
    )
    query = (
        sa.select(*columns)
        .select_from(labels.join(verdicts).outerjoin(reviews))
        .where(~_UNDECIDED_AUDIT)
        .where(sa.tuple_(*labels.primary_key) > sa.tuple_(sa.literal(completion_id), sa.literal(int(choice or 0))))
    )
    rows = connection.execute(query.order_by(*labels.primary_key).limit(limit + 1)).mappings().all()
    data = [{"id": f"{row['completion_id']}:{row['choice']}", **row} for row in rows[:limit]]
    for label in data:
        if label["correct"] and label["answer"] is None:
            label["answer"] = label["draft"] or None
    return {"object": "list", "data": data, "has_more": len(rows) > limit}
