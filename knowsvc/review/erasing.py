"""Deleting what is stored: on request, and when its time is up."""

import sqlalchemy as sa

from knowsvc.review import conversations, items, labels
from knowsvc.review.records import Caller
from knowsvc.review.tables import labels as label_table
from knowsvc.review.tables import reviews, verdicts

# Batches keep each transaction short, so that the queue never waits long behind one.
_BATCH_SIZE = 2000


def completion(connection: sa.Connection, completion_id: str, caller: Caller) -> None:
    """Delete a completion's verdicts, and with them their items, labels and unsent webhooks."""
    # A retry's item stands under the completion of the first try. A reused answer's item is another request's.
    found = labels.verdicts_of(connection, completion_id, caller).values()
    named = [knowledge["review_id"] for knowledge in found if knowledge["action"] != "reused"]
    first_tries = sa.select(reviews.c.completion_id, reviews.c.choice).where(reviews.c.id.in_([*filter(None, named)]))
    _delete_verdicts(connection, sa.tuple_(*verdicts.primary_key).in_(first_tries))
    _delete_verdicts(connection, verdicts.c.completion_id == completion_id)


def review(connection: sa.Connection, review_id: str, caller: Caller) -> None:
    item = items.found(connection, items.OUTCOMES.where(caller.may_see()), review_id)
    _delete_verdicts(connection, (verdicts.c.completion_id == item.completion_id) & (verdicts.c.choice == item.choice))


def _delete_verdicts(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    """The lock keeps a new item from joining a verdict meanwhile, whose conversation would then be left behind."""
    locking = sa.select(*verdicts.primary_key).where(which).order_by(*verdicts.primary_key).with_for_update()
    for key in connection.execute(locking).mappings().all():
        conversations.delete_items(connection, sa.and_(*(reviews.c[name] == value for name, value in key.items())))
        connection.execute(sa.delete(verdicts).filter_by(**key))


def older_than(connection: sa.Connection, cutoff: float) -> int:
    """Delete one batch of old items and verdicts, and return how many. Labelled verdicts hold no text, and stay."""
    old_items = sa.select(reviews.c.id).where(reviews.c.created < cutoff).order_by(reviews.c.id).limit(_BATCH_SIZE)
    # An escalation may be much newer than its verdict.
    needed = (
        sa.exists().where(table.c.completion_id == verdicts.c.completion_id, table.c.choice == verdicts.c.choice)
        for table in (label_table, reviews)
    )
    old_verdicts = sa.select(*verdicts.primary_key).where(verdicts.c.created < cutoff, ~sa.or_(*needed))
    old_verdicts = old_verdicts.limit(_BATCH_SIZE)
    count = conversations.delete_items(connection, reviews.c.id.in_(old_items))
    deletion = sa.delete(verdicts).where(sa.tuple_(*verdicts.primary_key).in_(old_verdicts))
    return count + connection.execute(deletion).rowcount
