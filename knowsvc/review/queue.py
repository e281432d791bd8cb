"""Queueing and leasing items. Each transaction takes a connection, and is safe beside any other, on any replica."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import sqlalchemy as sa

from knowsvc.errors import RequestError, UnavailableError
from knowsvc.protocol import Json
from knowsvc.review import conversations, items, retries, stored_profiles, twins
from knowsvc.review.items import UNRESOLVED
from knowsvc.review.outbox import NOBODY, Subscribers
from knowsvc.review.records import Caller, Kind, Record, fingerprint, lane_of, new_review_id
from knowsvc.review.tables import reviews, verdicts

_SKIP_SECONDS = 120
_LONGEST_LEASE_SECONDS = 86_400
_KINDS: tuple[Kind, ...] = get_args(Kind)
_UNLEASED = {"status": "open", "lease_expires": None, "holder": None}


def add(
    connection: sa.Connection, record: Record, retry_key: str | None, max_open: int, subscribers: Subscribers = NOBODY
) -> str:
    """Queue a withheld answer, and return its item's id. A retry gets the id of the first try."""
    new_id = new_review_id()
    prepare = partial(insert_verdict, connection, record, new_id)
    review_id = add_item(connection, record, new_id, retry_key, max_open, subscribers, prepare)
    if review_id != new_id:
        insert_retry(connection, record, review_id)
    return review_id


def add_item(
    connection: sa.Connection,
    record: Record,
    new_id: str,
    retry_key: str | None,
    max_open: int,
    subscribers: Subscribers,
    prepare: Callable[[], None],
) -> str:
    """`prepare` writes what the item needs first. For a retry, neither is written."""
    assert record.text is not None
    row = record.review_row(new_id, retry_key)
    first_try = partial(retries.first_try, connection, retry_key, row["profile"], record.text)
    if earlier := first_try():
        return str(earlier.id)
    check_room(connection, row["profile"], row["kind"], max_open)
    try:
        with connection.begin_nested():
            prepare()
            conversations.insert_items(connection, [row])
    except sa.exc.IntegrityError:
        if earlier := first_try():  # Another connection has just queued the same retry.
            return str(earlier.id)
        raise
    subscribers.announce(connection, new_id, row["profile"], "review.created", "_created")
    return new_id


def insert_retry(connection: sa.Connection, record: Record, review_id: str) -> None:
    """Nobody sees a retry's draft, so its verdict is no part of any sample."""
    insert_verdict(connection, replace(record, drawn_as=None, audit_rate=0, audited=False), review_id)


def insert_verdict(connection: sa.Connection, record: Record, review_id: str) -> None:
    row = record.verdict_row()
    row["knowledge"]["review_id"] = review_id
    connection.execute(sa.insert(verdicts), row)


def check_room(connection: sa.Connection, profile: str, kind: Kind, max_open: int) -> None:
    if unresolved(connection, profile, kind) >= max_open:
        raise UnavailableError(f"The review queue is full, with {max_open} items waiting", code="queue_full")


def unresolved(connection: sa.Connection, profile: str, kind: Kind) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(*_within(Caller(), profile, kind), UNRESOLVED)) or 0


def waiting(connection: sa.Connection, profile: str | None = None) -> dict[str, tuple[int, float]]:
    """By kind, how many items are unresolved, and for how many seconds the oldest has been."""
    found = sa.select(reviews.c.kind, sa.func.count(), sa.func.min(reviews.c.created))
    rows = connection.execute(found.where(*_within(Caller(), profile, None), UNRESOLVED).group_by(reviews.c.kind))
    counted = {kind: (count, time.time() - oldest) for kind, count, oldest in rows}
    return {kind: counted.get(kind, (0, 0.0)) for kind in _KINDS}


def summary(
    connection: sa.Connection, caller: Caller, profile: str | None, kind: Kind | None, holder: str | None
) -> Json:
    """The queue's size and age. Each open page polls this, so of the open items it reads only indexes and one row."""
    now, within = time.time(), _within(caller, profile, kind)
    named = reviews.c.profile.in_(stored_profiles.names(connection))  # Then one index holds all that is counted.
    count = sa.select(sa.func.count()).where(*within, named, UNRESOLVED)
    counts = {f"{each}s": connection.scalar(count.where(reviews.c.kind == each)) or 0 for each in _KINDS}
    leased = sa.select(reviews.c.holder).where(*within, reviews.c.status == "claimed", reviews.c.lease_expires > now)
    holders = Counter(connection.scalars(leased))
    oldest = sa.select(reviews.c.created).where(*within).order_by(reviews.c.id).limit(1)
    created = [connection.scalar(oldest.where(reviews.c.status == status)) for status in ("open", "claimed")]
    return counts | {
        "open": max(sum(counts.values()) - holders.total(), 0),
        "claimed": holders.total(),
        "held_by_others": holders.total() - holders[_holder(caller, holder)],
        "oldest_seconds": max((now - then for then in created if then), default=None),
    }


def claim(
    connection: sa.Connection,
    caller: Caller,
    lease_seconds: float,
    profile: str | None = None,
    kind: Kind | None = None,
    holder: str | None = None,
) -> Json | None:
    reopen_expired(connection)
    lanes = [lane_of(kind)] if kind else [0, 1]
    waiting = sa.select(reviews.c.id, reviews.c.match_key, twins.ASKER)
    waiting = waiting.where(reviews.c.status == "open", reviews.c.lane.in_(lanes))
    waiting = waiting.where(*_within(caller, profile, kind)).order_by(reviews.c.lane, reviews.c.turn)
    for candidates in (waiting.where(reviews.c.turn <= time.time()), waiting):
        if row := connection.execute(candidates.limit(1).with_for_update(skip_locked=True)).first():
            item = _leased(connection, row.id, caller, lease_seconds, holder=_holder(caller, holder))
            return item | {"twins": len(twins.waiting(connection, row, for_anyone=False))}
    return None


def renew(connection: sa.Connection, review_id: str, caller: Caller, lease: float | None, seconds: float) -> Json:
    _check_lease(items.locked(connection, review_id, caller), lease)
    return _leased(connection, review_id, caller, seconds)


def release(connection: sa.Connection, review_id: str, caller: Caller, lease: float | None, *, skip: bool) -> Json:
    """Give an item back. It keeps its place, but a skipped one waits for a while behind all the others."""
    if (row := items.locked(connection, review_id, caller)).status != "open":
        _check_lease(row, lease)
    items.change(connection, review_id, **_UNLEASED, turn=time.time() + _SKIP_SECONDS if skip else row.turn)
    return items.get(connection, review_id, caller)


def release_all(connection: sa.Connection, caller: Caller, holder: str | None) -> int:
    """Give back each item that the caller claimed as `holder`, and return how many."""
    return _reopen(connection, reviews.c.holder == _holder(caller, holder))


def reopen_expired(connection: sa.Connection) -> None:
    """A lease that ends later than any can was given by a clock that had jumped ahead."""
    now = time.time()
    _reopen(connection, ~reviews.c.lease_expires.between(now, now + 2 * _LONGEST_LEASE_SECONDS))


def _reopen(connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    claimed = sa.select(reviews.c.id).where(reviews.c.status == "claimed", which)
    if ids := connection.scalars(claimed.limit(1000).with_for_update(skip_locked=True)).all():
        connection.execute(sa.update(reviews).where(reviews.c.id.in_(ids)).values(_UNLEASED))
    return len(ids)


def _within(caller: Caller, profile: str | None, kind: Kind | None) -> tuple[sa.ColumnElement[bool], ...]:
    return (
        caller.lists(reviews.c.profile, profile),
        reviews.c.kind == kind if kind else sa.true(),
    )


def _holder(caller: Caller, holder: str | None) -> str:
    return fingerprint(caller.owner, holder)


def _check_lease(row: Any, lease: float | None) -> None:
    """Refuse a lease that is lost. Its expiry identifies it, and a caller that gives none may act on any lease."""
    if row.status != "claimed" or lease not in (None, row.lease_expires):
        raise RequestError(f"The lease is gone: this item is {row.status} now", code="lease_lost", status=409)


def _leased(connection: sa.Connection, review_id: str, caller: Caller, seconds: float, **values: str) -> Json:
    items.change(connection, review_id, status="claimed", lease_expires=time.time() + seconds, **values)
    return items.get(connection, review_id, caller) | {"lease_seconds": seconds}
