"""Profiles, decisions that can be amended and reused, and more kinds of webhook. All that is stored joins `default`."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKeyConstraint, Integer, String

revision = "0002"
down_revision = "0001"

_BATCH_SIZE = 50
_SEARCHED_CHARACTERS = 20_000


def upgrade() -> None:
    for table in ("verdicts", "reviews"):
        op.add_column(table, Column("profile", String, nullable=False, server_default="default"))
    for name in ("user", "metadata", "details", "decisions"):
        op.add_column("reviews", Column(name, JSON))
    for name in ("holder", "reviewer", "user_key", "match_key", "reuse_key", "answered_with", "words"):
        op.add_column("reviews", Column(name, String))
    op.add_column("reviews", Column("correct", Boolean))
    op.add_column("reviews", Column("conversation_id", String))
    op.add_column("reviews", Column("size", Integer))
    op.create_table(
        "conversations",
        Column("id", String, primary_key=True),
        Column("messages", JSON, nullable=False),
        Column("parts", JSON, nullable=False),
    )
    _fill_items()
    _rebuild_outbox()

    op.drop_index("reviews_by_kind", "reviews")
    op.create_index("reviews_by_kind", "reviews", ["kind", "status", "id"])
    op.create_index("reviews_by_conversation", "reviews", ["conversation_id"])
    op.create_index("reviews_by_profile", "reviews", ["profile", "status", "id"])
    op.create_index("reviews_by_queue", "reviews", ["profile", "kind", "status"])
    op.create_index("reviews_in_profiles_turn", "reviews", ["profile", "status", "lane", "turn"])
    op.create_index("reviews_by_decision", "reviews", ["resolved", "id"])
    op.create_index("reviews_by_profiles_decision", "reviews", ["profile", "resolved", "id"])
    op.create_index("reviews_by_match", "reviews", ["match_key", "status"])
    op.create_index("reviews_by_original", "reviews", ["answered_with"])
    op.create_index("reviews_to_reuse", "reviews", ["reuse_key", "resolved"])


def _fill_items() -> None:
    """Give each item its size and its words to search, and each resolved one its decision. Nobody's name was kept."""
    connection, tables = op.get_bind(), sa.MetaData()
    reviews, labels = (sa.Table(name, tables, autoload_with=connection) for name in ("reviews", "labels"))
    same = (labels.c.completion_id == reviews.c.completion_id) & (labels.c.choice == reviews.c.choice)
    items = sa.select(*reviews.c["id", "status", "resolved", "messages", "draft", "answer"], labels.c.correct)
    items = items.select_from(reviews.outerjoin(labels, same)).order_by(reviews.c.id).limit(_BATCH_SIZE)
    after = ""
    while rows := connection.execute(items.where(reviews.c.id > after)).all():
        connection.execute(sa.update(reviews).where(reviews.c.id == sa.bindparam("item")), list(map(_filled, rows)))
        after = rows[-1].id


def _filled(row: Any) -> dict[str, Any]:
    resolved = row.status == "resolved"
    texts = [(resolved and row.answer) or "", row.draft, *map(_text_of, reversed(row.messages))]
    decision = {"correct": row.correct, "answer": row.answer, "tool_calls": None, "for_anyone": False}
    decision |= {"reviewer": None, "resolved_at": row.resolved, "id": None, "owner": None}
    return {
        "item": row.id,
        "size": len(json.dumps([row.messages, row.draft], ensure_ascii=False).encode(errors="replace")),
        "words": "\n".join(texts)[:_SEARCHED_CHARACTERS].casefold().replace("\0", " "),
        "correct": row.correct if resolved else None,
        "decisions": [decision] if resolved else [],
    }


def _text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content if p.get("type") == "text")


def _rebuild_outbox() -> None:
    """SQLite cannot change a primary key."""
    pending = op.get_bind().execute(sa.text("SELECT review_id, address, attempts, due FROM outbox")).mappings().all()
    op.drop_table("outbox")
    outbox = op.create_table(
        "outbox",
        Column("review_id", String, primary_key=True),
        Column("address", String, primary_key=True),
        Column("occasion", String, primary_key=True, server_default=""),
        Column("event", String, nullable=False, server_default="review.resolved"),
        Column("attempts", Integer, nullable=False),
        Column("due", Double, nullable=False),
        ForeignKeyConstraint(["review_id"], ["reviews.id"], ondelete="CASCADE"),
    )
    op.bulk_insert(outbox, [dict(row, occasion="") for row in pending])
    op.create_index("outbox_by_due", "outbox", ["due"])
