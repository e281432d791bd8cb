"""Deleting what is stored: on request, and when its time is up."""

import sqlalchemy as sa

from knowsvc.review import items, labels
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
    connection.execute(sa.delete(verdicts).where(sa.tuple_(*verdicts.primary_key).in_(first_tries)))
    connection.execute(sa.delete(verdicts).where(verdicts.c.completion_id == completion_id))


def review(connection: sa.Connection, review_id: str, caller: Caller) -> None:
    item = items.get(connection, review_id, caller)
    own = (verdicts.c.completion_id == item["completion_id"], verdicts.c.choice == item["choice"])
    connection.execute(sa.delete(verdicts).where(*own))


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
    deletions = (
        sa.delete(reviews).where(reviews.c.id.in_(old_items)),
        sa.delete(verdicts).where(sa.tuple_(*verdicts.primary_key).in_(old_verdicts)),
    )
    return sum(connection.execute(deletion).rowcount for deletion in deletions)
