"""Deleting what is stored, on request. Each function returns what went."""

from typing import Any

import sqlalchemy as sa

from knowsvc.protocol import Json
from knowsvc.review import conversations, items, labels
from knowsvc.review.records import Caller
from knowsvc.review.tables import reviews, verdicts


def completion(connection: sa.Connection, completion_id: str, caller: Caller) -> Json:
    """Delete a completion's verdicts, and with them all their items, labels and unsent webhooks."""
    # A retry's item stands under the completion of the first try. A reused answer's item is another request's.
    found = labels.verdicts_of(connection, completion_id, caller).values()
    named = [knowledge["review_id"] for knowledge in found if knowledge["action"] != "reused"]
    first_tries = sa.select(reviews.c.completion_id, reviews.c.choice).where(reviews.c.id.in_([*filter(None, named)]))
    # They are read first. With a subquery beside the OR, PostgreSQL would read every verdict.
    which = sa.or_(verdicts.c.completion_id == completion_id, *map(_verdict_of, connection.execute(first_tries)))
    erased: list[str] = []
    for key in _locked_verdicts(connection, which):
        of_the_verdict = sa.and_(*(reviews.c[name] == value for name, value in key.items()))
        # An application is not told of audits.
        told = sa.true() if caller.sees_all else reviews.c.kind != "audit"
        erased += connection.scalars(sa.select(reviews.c.id).where(of_the_verdict, told))
        conversations.delete_items(connection, of_the_verdict)
        connection.execute(sa.delete(verdicts).filter_by(**key))
    return {"deleted_reviews": sorted(erased)}


def review(connection: sa.Connection, review_id: str, caller: Caller) -> Json:
    """Delete an item, with the label that it gave. Its verdict goes too, unless that has another item."""
    item = items.found(connection, items.OUTCOMES.where(caller.may_see()), review_id)
    key = {"completion_id": item.completion_id, "choice": item.choice}
    _locked_verdicts(connection, _verdict_of(item))
    conversations.delete_items(connection, reviews.c.id == review_id)
    if connection.scalar(sa.select(reviews.c.id).filter_by(**key).limit(1)):
        labels.withdraw(connection, item)
        return {"deleted_verdict": False}
    connection.execute(sa.delete(verdicts).filter_by(**key))
    return {"deleted_verdict": True}


def _verdict_of(item: Any) -> sa.ColumnElement[bool]:
    return sa.and_(verdicts.c.completion_id == item.completion_id, verdicts.c.choice == item.choice)


def _locked_verdicts(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[Json]:
    """Their keys. The lock keeps a new item from joining one meanwhile, whose conversation would be left behind.

    Their items are locked first, as a decision and feedback lock them, or each side would wait for the other.
    """
    their_items = sa.select(reviews.c.id).join_from(reviews, verdicts).where(which).order_by(reviews.c.id)
    connection.execute(their_items.with_for_update(of=reviews)).all()
    locking = sa.select(*verdicts.primary_key).where(which).order_by(*verdicts.primary_key).with_for_update()
    return list(map(dict, connection.execute(locking).mappings()))
