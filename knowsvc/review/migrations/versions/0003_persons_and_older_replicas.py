"""Who a decision is for, what a retry must repeat, retention's clock, a whole search, and older replicas' guard."""

import hashlib
import json
import time
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import Column, Double, Integer, String

revision = "0003"
down_revision = "0002"

_BATCH_SIZE = 100

# A replica of an earlier release may still run. What it adds can be read, but it would decide and erase by its own
# rules. So only a connection that names this version may do those. A later migration raises the version here.
_GUARDS = {
    "postgresql": [
        """CREATE FUNCTION knowsvc_refuse_older() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF coalesce(current_setting('knowsvc.version', true), '') < '0003' THEN
                RAISE EXCEPTION 'A newer knowsvc has migrated this database: upgrade this replica';
            END IF;
            RETURN NULL;
        END $$""",
        """CREATE TRIGGER refuse_older AFTER UPDATE OF resolved OR DELETE ON reviews
            FOR EACH ROW EXECUTE FUNCTION knowsvc_refuse_older()""",
    ],
    "sqlite": [
        f"""CREATE TRIGGER refuse_older_{name} BEFORE {event} ON reviews WHEN knowsvc_version() < '0003' BEGIN
            SELECT RAISE(ABORT, 'A newer knowsvc has migrated this database: upgrade this replica');
        END"""
        for name, event in (("decision", "UPDATE OF resolved"), ("erasure", "DELETE"))
    ],
}


def upgrade() -> None:
    # A replica that queues an item locks `reviews` before `verdicts`. In the other order the two would deadlock.
    op.add_column("reviews", Column("person_key", String))
    op.add_column("reviews", Column("request_key", String))
    op.add_column("verdicts", Column("person_key", String))
    op.add_column("conversations", Column("words", String))
    connection, tables = op.get_bind(), sa.MetaData()
    tables.reflect(connection, only=["verdicts", "reviews", "labels", "conversations"])
    reviews = tables.tables["reviews"]
    _name_persons(connection, reviews)
    _finish_decisions(connection, reviews, tables.tables["labels"])
    _finish_erasures(connection, reviews, tables.tables["conversations"])
    _fill_words(connection, tables.tables["conversations"], tables.tables["conversations"].c.parts, sa.true())
    # An item of database 0001 holds its messages itself.
    _fill_words(connection, reviews, sa.null(), reviews.c.conversation_id.is_(None))
    _start_clock(connection, tables.tables["verdicts"])
    for statement in _GUARDS[connection.dialect.name]:
        connection.exec_driver_sql(statement)


def _name_persons(connection: sa.Connection, reviews: sa.Table) -> None:
    """A decision stays its user's. One for a request with no user is served no more, unless it is for anyone.

    An item that still waits gets no person, since its request's `safety_identifier` was not kept.
    """
    nobody = [_fingerprint(None), _fingerprint("")]
    is_personal = reviews.c.reuse_key != reviews.c.match_key
    connection.execute(sa.update(reviews).where(is_personal, reviews.c.user_key.in_(nobody)).values(reuse_key=None))
    decided = sa.select(*reviews.c["id", "match_key", "user_key"]).where(
        reviews.c.status == "resolved", reviews.c.match_key.is_not(None), reviews.c.user_key.not_in(nobody)
    )
    rows = connection.execute(decided).all()
    if keys := [{"item": row.id, "person_key": _fingerprint(row.match_key, row.user_key)} for row in rows]:
        connection.execute(sa.update(reviews).where(reviews.c.id == sa.bindparam("item")), keys)


def _finish_decisions(connection: sa.Connection, reviews: sa.Table, labels: sa.Table) -> None:
    """A replica of version 0001 that resolved an item in a database of 0002 wrote only its answer and its label."""
    same = (labels.c.completion_id == reviews.c.completion_id) & (labels.c.choice == reviews.c.choice)
    halves = sa.select(*reviews.c["id", "answer", "resolved"], labels.c.correct).select_from(reviews.join(labels, same))
    for row in connection.execute(halves.where(reviews.c.status == "resolved", reviews.c.correct.is_(None))).all():
        decision = {"correct": row.correct, "answer": row.answer, "tool_calls": None, "for_anyone": False}
        decision |= {"reviewer": None, "resolved_at": row.resolved, "id": None, "owner": None}
        item = sa.update(reviews).where(reviews.c.id == row.id)
        connection.execute(item.values(correct=row.correct, decisions=[decision]))


def _finish_erasures(connection: sa.Connection, reviews: sa.Table, conversations: sa.Table) -> None:
    """And where such a replica erased an item, it left the request's text."""
    needed = sa.exists().where(reviews.c.conversation_id == conversations.c.id)
    connection.execute(sa.delete(conversations).where(~needed))


def _fill_words(
    connection: sa.Connection, table: sa.Table, parts: sa.ColumnElement[Any], which: sa.ColumnElement[bool]
) -> None:
    """A search used to read only the first 20,000 characters of the messages, and no document."""
    batch = sa.select(*table.c["id", "words", "messages"], parts.label("parts")).where(which)
    batch = batch.order_by(table.c.id).limit(_BATCH_SIZE)
    after = ""
    while rows := connection.execute(batch.where(table.c.id > after)).all():
        filled = [{"row": row.id, "words": _words(row)} for row in rows]
        connection.execute(sa.update(table).where(table.c.id == sa.bindparam("row")), filled)
        after = rows[-1].id


def _words(row: Any) -> str:
    texts = [row.words or ""]
    for message in row.messages or ():
        content = message.get("content") or ""
        if isinstance(content, str):
            texts.append(content)
        else:
            texts += [part["text"] for part in content if part.get("type") == "text"]
    if documents := (row.parts or {}).get("documents"):
        texts.append(json.dumps(documents, ensure_ascii=False))
    return " ".join(dict.fromkeys(" ".join(texts).casefold().replace("\0", " ").split()))


def _start_clock(connection: sa.Connection, verdicts: sa.Table) -> None:
    """It starts from the newest verdict, since the clock of the machine that migrates may itself be wrong."""
    table = op.create_table(
        "clock",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("trusted", Double, nullable=False),
        Column("seen", Double, nullable=False),
        Column("doubted", Double, nullable=False),
    )
    start = connection.scalar(sa.select(sa.func.max(verdicts.c.created))) or time.time()
    op.bulk_insert(table, [{"id": 1, "trusted": start, "seen": start, "doubted": 0}])


def _fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
