"""The queue's transactions. Each takes a connection, and is safe beside any other, on any replica."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import sqlalchemy as sa

from knowsvc.errors import NotFoundError, RequestError, UnavailableError
from knowsvc.protocol import Json
from knowsvc.review import labels
from knowsvc.review.records import Caller, Kind, Record, new_review_id
from knowsvc.review.tables import labels as label_table
from knowsvc.review.tables import outbox, reviews, verdicts

Status = Literal["open", "claimed", "resolved"]

_SKIP_SECONDS = 120
_UNRESOLVED = reviews.c.status.in_(["open", "claimed"])
_ITEMS = sa.select(reviews, verdicts.c.knowledge, verdicts.c.audited, label_table.c.correct).select_from(
    reviews.join(verdicts).outerjoin(label_table)
)


def add(connection: sa.Connection, record: Record, retry_key: str | None, max_open: int) -> str:
    """Queue an item and return its id. A retry gets the id of the first try."""
    review_id = _earlier_try(connection, record, retry_key)
    if review_id is None:
        check_room(connection, max_open)
        try:
            with connection.begin_nested():
                review_id = new_review_id()
                _insert_verdict(connection, record, review_id)
                connection.execute(sa.insert(reviews), record.review_row(review_id, retry_key))
                return review_id
        except sa.exc.IntegrityError:  # Another connection has just queued the same retry.
            if (review_id := _earlier_try(connection, record, retry_key)) is None:
                raise
    # Nobody sees this try's draft, so it is no part of any sample.
    _insert_verdict(connection, replace(record, drawn_as=None, audit_rate=0, audited=False), review_id)
    return review_id


def check_room(connection: sa.Connection, max_open: int, retry_key: str | None = None) -> None:
    is_retry = retry_key and connection.scalar(sa.select(reviews.c.id).where(reviews.c.retry_key == retry_key))
    if not is_retry and unresolved(connection, "review") >= max_open:
        raise UnavailableError(f"The review queue is full, with {max_open} items waiting", code="queue_full")


def unresolved(connection: sa.Connection, kind: Kind) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(reviews.c.kind == kind, _UNRESOLVED)) or 0


def waiting(connection: sa.Connection) -> dict[str, tuple[int, float]]:
    """By kind, how many items are unresolved, and for how many seconds the oldest has been."""
    found = sa.select(reviews.c.kind, sa.func.count(), sa.func.min(reviews.c.created)).where(_UNRESOLVED)
    rows = connection.execute(found.group_by(reviews.c.kind))
    return {"review": (0, 0.0), "audit": (0, 0.0)} | {
        kind: (count, time.time() - oldest) for kind, count, oldest in rows
    }


def summary(connection: sa.Connection) -> Json:
    """The queue's size and age. Each open page polls this, so it reads only indexes and two rows."""
    oldest = sa.select(reviews.c.created).order_by(reviews.c.id).limit(1)
    created = [connection.scalar(oldest.where(reviews.c.status == status)) for status in ("open", "claimed")]
    counts = {"reviews": unresolved(connection, "review"), "audits": unresolved(connection, "audit")}
    return {**counts, "oldest_seconds": max((time.time() - then for then in created if then), default=None)}


def get(connection: sa.Connection, review_id: str, caller: Caller) -> Json:
    row = _found(connection, _ITEMS.where(caller.may_see()), review_id)
    return _for_reviewer(row) if caller.sees_all else _for_application(row)


def outcome(connection: sa.Connection, review_id: str) -> Json:
    return _for_application(_found(connection, _ITEMS, review_id))


def page(connection: sa.Connection, status: Status | None, limit: int, after: str) -> Json:
    """One page of items, oldest first."""
    _reopen_expired(connection)
    query = _ITEMS.where(reviews.c.id > after, reviews.c.status == status if status else sa.true())
    rows = connection.execute(query.order_by(reviews.c.id).limit(limit + 1)).all()
    return {"object": "list", "data": [_for_reviewer(row) for row in rows[:limit]], "has_more": len(rows) > limit}


def claim(connection: sa.Connection, lease_seconds: float) -> Json | None:
    _reopen_expired(connection)
    waiting = sa.select(reviews.c.id).where(reviews.c.status == "open").order_by(reviews.c.lane, reviews.c.turn)
    for candidates in (waiting.where(reviews.c.turn <= time.time()), waiting):
        if review_id := connection.scalar(candidates.limit(1).with_for_update(skip_locked=True)):
            return _leased(connection, review_id, lease_seconds)
    return None


def renew(connection: sa.Connection, review_id: str, lease: float | None, lease_seconds: float) -> Json:
    _check_lease(connection, review_id, lease)
    return _leased(connection, review_id, lease_seconds)


def release(connection: sa.Connection, review_id: str, lease: float | None, *, skip: bool) -> Json:
    """Give an item back. It keeps its place, but a skipped one waits for a while behind all the others."""
    if _locked(connection, review_id).status != "open":
        _check_lease(connection, review_id, lease)
    place = {"turn": time.time() + _SKIP_SECONDS} if skip else {}
    return _changed(connection, review_id, status="open", lease_expires=None, **place)


def resolve(
    connection: sa.Connection, review_id: str, correct: bool, answer: str | None, addresses: Sequence[str]
) -> Json:
    """Write the decision, its label and its webhooks, all together or not at all."""
    item = _locked(connection, review_id)
    if correct and answer is None and not (answer := item.draft):
        raise RequestError("The draft is empty, so it cannot be correct. Give an answer", param="correct")
    if item.status == "resolved":
        earlier = get(connection, review_id, Caller(sees_all=True))
        if (earlier["correct"], earlier["answer"]) != (correct, answer):
            raise RequestError("This item already has a different decision", code="already_resolved", status=409)
        return earlier
    now = time.time()
    labels.put(connection, item.completion_id, item.choice, correct, item.kind)
    for address in addresses if item.kind == "review" else ():
        connection.execute(sa.insert(outbox).values(review_id=review_id, address=address, attempts=0, due=now))
    return _changed(connection, review_id, status="resolved", lease_expires=None, resolved=now, answer=answer)


def _earlier_try(connection: sa.Connection, record: Record, retry_key: str | None) -> str | None:
    found = sa.select(reviews.c.id, reviews.c.messages).where(reviews.c.retry_key == retry_key)
    if retry_key is None or (earlier := connection.execute(found).first()) is None:
        return None
    if record.text and earlier.messages != record.text.messages:
        message = "This Idempotency-Key was used for other messages. Give each question a key of its own"
        raise RequestError(message, code="idempotency_key_reused", status=409)
    return str(earlier.id)


def _insert_verdict(connection: sa.Connection, record: Record, review_id: str) -> None:
    row = record.verdict_row()
    row["knowledge"]["review_id"] = review_id
    connection.execute(sa.insert(verdicts), row)


def _reopen_expired(connection: sa.Connection) -> None:
    expired = sa.select(reviews.c.id).where(reviews.c.status == "claimed", reviews.c.lease_expires <= time.time())
    if ids := connection.scalars(expired.limit(1000).with_for_update(skip_locked=True)).all():
        connection.execute(sa.update(reviews).where(reviews.c.id.in_(ids)).values(status="open", lease_expires=None))


def _locked(connection: sa.Connection, review_id: str) -> Any:
    return _found(connection, sa.select(reviews).with_for_update(), review_id)


def _found(connection: sa.Connection, query: sa.Select[Any], review_id: str) -> Any:
    if (item := connection.execute(query.where(reviews.c.id == review_id)).first()) is None:
        raise NotFoundError(f"There is no review {review_id!r}", code="review_not_found")
    return item


def _check_lease(connection: sa.Connection, review_id: str, lease: float | None) -> None:
    """Refuse a lease that is lost. Its expiry identifies it, and a caller that gives none may act on any lease."""
    item = _locked(connection, review_id)
    if item.status != "claimed" or lease not in (None, item.lease_expires):
        raise RequestError(f"The lease is gone: this item is {item.status} now", code="lease_lost", status=409)


def _leased(connection: sa.Connection, review_id: str, seconds: float) -> Json:
    item = _changed(connection, review_id, status="claimed", lease_expires=time.time() + seconds)
    return item | {"lease_seconds": seconds}


def _changed(connection: sa.Connection, review_id: str, **values: object) -> Json:
    connection.execute(sa.update(reviews).where(reviews.c.id == review_id).values(**values))
    return get(connection, review_id, Caller(sees_all=True))


def _for_application(row: Any) -> Json:
    """What the application sees. The draft was withheld from it, and stays so unless a person accepts it."""
    resolved = row.status == "resolved"
    expired = row.status == "claimed" and row.lease_expires <= time.time()
    return {
        "id": row.id,
        "status": "open" if expired else row.status,
        "answer": row.answer if resolved else None,
        "correct": row.correct if resolved else None,
        "completion_id": row.completion_id,
        "choice": row.choice,
        "created": row.created,
    }


def _for_reviewer(row: Any) -> Json:
    # An audit checks the confidence, so the confidence must not sway it.
    hidden = row.audited and row.status != "resolved"
    return _for_application(row) | {
        "kind": row.kind,
        "messages": row.messages,
        "draft": row.draft,
        "knowledge": None if hidden else row.knowledge,
        "lease_expires": row.lease_expires,
    }
