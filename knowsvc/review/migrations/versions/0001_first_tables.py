"""Verdicts, reviews, labels, the outbox and duties."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKeyConstraint, Integer, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "verdicts",
        Column("completion_id", String, primary_key=True),
        Column("choice", Integer, primary_key=True),
        Column("created", Double, nullable=False),
        Column("owner", String, nullable=False),
        Column("release", String, nullable=False),
        Column("knowledge", JSON, nullable=False),
        Column("signals_key", String),
        Column("language", String, nullable=False),
        Column("max_risk", Double),
        Column("audit_rate", Double, nullable=False),
        Column("audited", Boolean, nullable=False),
        Column("drawn_as", String),
    )
    op.create_table(
        "reviews",
        Column("id", String, primary_key=True),
        Column("completion_id", String, nullable=False),
        Column("choice", Integer, nullable=False),
        Column("kind", String, nullable=False),
        Column("status", String, nullable=False),
        Column("created", Double, nullable=False),
        Column("lane", Integer, nullable=False),
        Column("turn", Double, nullable=False),
        Column("lease_expires", Double),
        Column("resolved", Double),
        Column("retry_key", String, unique=True),
        Column("messages", JSON, nullable=False),
        Column("draft", JSON, nullable=False),
        Column("answer", JSON),
        _of_a_verdict(),
    )
    op.create_table(
        "labels",
        Column("completion_id", String, primary_key=True),
        Column("choice", Integer, primary_key=True),
        Column("correct", Boolean, nullable=False),
        Column("source", String, nullable=False),
        Column("created", Double, nullable=False),
        _of_a_verdict(),
    )
    op.create_table(
        "outbox",
        Column("review_id", String, primary_key=True),
        Column("address", String, primary_key=True),
        Column("attempts", Integer, nullable=False),
        Column("due", Double, nullable=False),
        ForeignKeyConstraint(["review_id"], ["reviews.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "duties",
        Column("name", String, primary_key=True),
        Column("holder", String, nullable=False),
        Column("expires", Double, nullable=False),
    )
    op.create_index("verdicts_by_age", "verdicts", ["created"])
    op.create_index("verdicts_by_draw", "verdicts", ["drawn_as", "created"])
    op.create_index("reviews_by_verdict", "reviews", ["completion_id", "choice"])
    op.create_index("reviews_by_status", "reviews", ["status", "id"])
    op.create_index("reviews_in_turn", "reviews", ["status", "lane", "turn"])
    op.create_index("reviews_by_kind", "reviews", ["kind", "status"])
    op.create_index("outbox_by_due", "outbox", ["due"])


def _of_a_verdict() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["completion_id", "choice"], ["verdicts.completion_id", "verdicts.choice"], ondelete="CASCADE"
    )
