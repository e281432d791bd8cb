"""A request's text is stored once, however many of its choices become items, and goes with the last of them."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from knowsvc.chat.request import text_of
from knowsvc.protocol import Json
from knowsvc.review.database import insert
from knowsvc.review.records import REQUEST_PARTS, searchable
from knowsvc.review.tables import conversations, reviews


def _of_the_item(column: sa.Column[Json]) -> sa.ScalarSelect[Json]:
    return sa.select(column).where(conversations.c.id == reviews.c.conversation_id).correlate(reviews).scalar_subquery()


# Columns for a query of `reviews`. An item of database 0001 holds its messages itself.
MESSAGES = sa.func.coalesce(_of_the_item(conversations.c.messages), reviews.c.messages).label("messages")
PARTS = _of_the_item(conversations.c.parts).label("parts")


def has_word(word: str) -> sa.ColumnElement[bool]:
    """A condition for a query of `reviews`."""
    found = conversations.c.words.contains(word, autoescape=True)
    return sa.exists().where(conversations.c.id == reviews.c.conversation_id, found).correlate(reviews)


def insert_items(connection: sa.Connection, rows: Sequence[Json]) -> None:
    """Insert these rows of `reviews`, each with its request's text moved to `conversations`."""
    new = {row["conversation_id"]: row for row in rows}
    for stored in _lock(connection, new):
        del new[stored]
    for key, row in new.items():
        parts = {name: part for name, part in row["details"].items() if name in REQUEST_PARTS}
        words = searchable([*map(text_of, row["messages"]), parts.get("documents")])
        shared = {"id": key, "messages": row["messages"], "parts": parts, "words": words}
        connection.execute(insert(connection, conversations).on_conflict_do_nothing(), shared)
    own = ({name: part for name, part in row["details"].items() if name not in REQUEST_PARTS} for row in rows)
    slim = [row | {"messages": None, "details": details} for row, details in zip(rows, own, strict=True)]
    connection.execute(sa.insert(reviews), slim)


def delete_items(connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    """Delete these items, and the conversations that no other item has. Returns how many items there were."""
    keys = connection.scalars(sa.delete(reviews).where(which).returning(reviews.c.conversation_id)).all()
    needed = sa.exists().where(reviews.c.conversation_id == conversations.c.id)
    connection.execute(sa.delete(conversations).where(conversations.c.id.in_(_lock(connection, keys)), ~needed))
    return len(keys)


def _lock(connection: sa.Connection, keys: Iterable[str | None]) -> Sequence[str]:
    """Those that exist. The lock lets whoever adds or deletes an item next see what this transaction did."""
    found = sa.select(conversations.c.id).where(conversations.c.id.in_(set(filter(None, keys))))
    return connection.scalars(found.order_by(conversations.c.id).with_for_update()).all()
