"""Items that share one decision.

A decision on an item also answers its *twins*: the items that wait for an answer to the same request. The item that
the reviewer saw is their *original*, and only it has a label. An escalation of a reused answer joins that answer's
original when it is decided. From then on, a decision on any of them counts for all.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from knowsvc.review import items
from knowsvc.review.records import Caller
from knowsvc.review.tables import reviews, verdicts

# Equal for items that are known to be one person's. With no user, only the choices of one request are.
ASKER = sa.func.coalesce(*reviews.c["person_key", "conversation_id", "id"]).label("asker")


def locked(connection: sa.Connection, review_id: str, caller: Caller) -> Any:
    """The item. Its twins are locked too, in one order, or two reviewers who decide one each would wait for ever."""
    row = items.found(connection, sa.select(*reviews.c["id", "match_key"]), review_id)
    group = (reviews.c.id == review_id) | _sharing(original_of(connection, review_id))
    if row.match_key:
        group |= (reviews.c.match_key == row.match_key) & items.UNRESOLVED
    connection.execute(sa.select(reviews.c.id).where(group).order_by(reviews.c.id).with_for_update()).all()
    return items.locked(connection, review_id, caller, ASKER)


def without_request(connection: sa.Connection, review_id: str) -> Any:
    """A twin, locked. There may be thousands, and each one's request may hold long documents."""
    return items.found(connection, sa.select(reviews, ASKER).with_for_update(), review_id)


def original_of(connection: sa.Connection, review_id: str) -> str:
    """The id that the items which share this one's decision stand under. That item itself may have been erased."""
    columns = sa.select(*reviews.c["answered_with", "decisions"], verdicts.c.knowledge).join_from(reviews, verdicts)
    row = items.found(connection, columns, review_id)
    if row.decisions or row.knowledge["action"] != "reused":
        return str(row.answered_with or review_id)
    reused = row.knowledge["review_id"]
    return str(connection.scalar(sa.select(reviews.c.answered_with).where(reviews.c.id == reused)) or reused)


def decided(connection: sa.Connection, original_id: str, *, besides: str) -> Sequence[str]:
    """The other items that share this original's decision."""
    sharing = sa.select(reviews.c.id).where(_sharing(original_id), reviews.c.status == "resolved")
    return sorted(connection.scalars(sharing.where(reviews.c.id != besides)))


def waiting(connection: sa.Connection, row: Any, *, for_anyone: bool) -> Sequence[str]:
    """The unresolved items that a decision on this one answers. An audit and an escalation must be seen."""
    if row.match_key is None:
        return []
    query = sa.select(reviews.c.id).join_from(reviews, verdicts).where(reviews.c.match_key == row.match_key)
    query = query.where(items.UNRESOLVED, reviews.c.kind == "review", ~verdicts.c.audited, reviews.c.id != row.id)
    if not for_anyone:
        query = query.where(row.asker == ASKER)
    return sorted(connection.scalars(query))


def reaches(row: Any, other: Any, *, for_anyone: bool) -> bool:
    """Whether a decision on this item may be given to whoever asked the other."""
    is_same_request = row.match_key is not None and row.match_key == other.match_key
    return is_same_request and (for_anyone or row.asker == other.asker)


def _sharing(original_id: str) -> sa.ColumnElement[bool]:
    return (reviews.c.id == original_id) | (reviews.c.answered_with == original_id)
