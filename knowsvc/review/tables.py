"""The database's shape. A change here needs a migration; times are Unix seconds."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKeyConstraint, Index, Integer, MetaData, String, Table

metadata = MetaData()

# One row for each scored answer. It holds no text.
verdicts = Table(
    "verdicts",
    metadata,
    Column("completion_id", String, primary_key=True),
    Column("choice", Integer, primary_key=True),
    Column("created", Double, nullable=False),
    Column("owner", String, nullable=False),
    Column("profile", String, nullable=False, server_default="default"),
    Column("release", String, nullable=False),
    Column("knowledge", JSON, nullable=False),
    # The key names what gave the signals, so that a calibration is fitted only on labels that it applies to.
    # It is null where no calibration would apply.
    Column("signals_key", String),
    Column("language", String, nullable=False),
    Column("max_risk", Double),
    # The chance that it was audited, and whether it was.
    Column("audit_rate", Double, nullable=False),
    Column("audited", Boolean, nullable=False),
    # Why a person should see it: "review", "audit" or null. Set even where a full queue left an audit out.
    Column("drawn_as", String),
    # Only of a reused answer: a digest of the request and of the person who got it.
    Column("person_key", String),
    Index("verdicts_by_age", "created"),
    Index("verdicts_by_draw", "drawn_as", "created"),
)


def _of_a_verdict() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["completion_id", "choice"], [*verdicts.primary_key], ondelete="CASCADE")


# What the items of one request share. Text is held as JSON, here and below, since PostgreSQL's text refuses a NUL.
conversations = Table(
    "conversations",
    metadata,
    Column("id", String, primary_key=True),
    Column("messages", JSON, nullable=False),
    # Those that the request has of `records.REQUEST_PARTS`.
    Column("parts", JSON, nullable=False),
    # What a search reads of the messages and the documents. An older replica writes the messages' into the item's.
    Column("words", String),
)

# The queue's items, which hold all other stored text.
reviews = Table(
    "reviews",
    metadata,
    # Ids sort by age.
    Column("id", String, primary_key=True),
    Column("completion_id", String, nullable=False),
    Column("choice", Integer, nullable=False),
    Column("profile", String, nullable=False, server_default="default"),
    Column("kind", String, nullable=False),
    Column("status", String, nullable=False),
    Column("created", Double, nullable=False),
    # Items are claimed by lane, then by turn. Someone waits for a review, so its lane is before the audits'.
    Column("lane", Integer, nullable=False),
    Column("turn", Double, nullable=False),
    Column("lease_expires", Double),
    # A digest of the key that claimed it, and of the name that its claim gave.
    Column("holder", String),
    # Digests of its Idempotency-Key, and of all that a retry must repeat. Before database 0003 the second is null.
    Column("retry_key", String, unique=True),
    Column("request_key", String),
    # An item of database 0001 has no conversation, and holds its messages itself. In any other they are JSON's null.
    Column("conversation_id", String),
    Column("messages", JSON, nullable=False),
    # The bytes of its text when it was queued, with its conversation.
    Column("size", Integer),
    Column("draft", JSON, nullable=False),
    Column("details", JSON),
    Column("user", JSON(none_as_null=True)),
    Column("metadata", JSON(none_as_null=True)),
    # What a search reads, beside its conversation's.
    Column("words", String),
    # Every decision, oldest first. The four columns after it repeat the last one, for queries.
    Column("decisions", JSON),
    Column("resolved", Double),
    Column("reviewer", String),
    Column("correct", Boolean),
    # Until there is a decision, this is the answer of the application's feedback.
    Column("answer", JSON(none_as_null=True)),
    # A digest of the user, for the history's filter.
    Column("user_key", String),
    # Digests for reuse: of the request, and of the request with who sent it, where that is known.
    Column("match_key", String),
    Column("person_key", String),
    # The one of those two that the decision is served to, if any.
    Column("reuse_key", String),
    # The item whose decision answered this one unseen.
    Column("answered_with", String),
    _of_a_verdict(),
    Index("reviews_by_verdict", "completion_id", "choice"),
    Index("reviews_by_conversation", "conversation_id"),
    Index("reviews_by_status", "status", "id"),
    Index("reviews_by_kind", "kind", "status", "id"),
    Index("reviews_by_profile", "profile", "status", "id"),
    Index("reviews_by_queue", "profile", "kind", "status"),
    Index("reviews_in_turn", "status", "lane", "turn"),
    Index("reviews_in_profiles_turn", "profile", "status", "lane", "turn"),
    Index("reviews_by_decision", "resolved", "id"),
    Index("reviews_by_profiles_decision", "profile", "resolved", "id"),
    Index("reviews_by_match", "match_key", "status"),
    Index("reviews_by_original", "answered_with"),
    Index("reviews_to_reuse", "reuse_key", "resolved"),
)

labels = Table(
    "labels",
    metadata,
    Column("completion_id", String, primary_key=True),
    Column("choice", Integer, primary_key=True),
    Column("correct", Boolean, nullable=False),
    # The kind of item that a person decided, or "feedback" from the application.
    Column("source", String, nullable=False),
    Column("created", Double, nullable=False),
    _of_a_verdict(),
)

# Which replica leads each job that one does for all, and until when.
leaders = Table(
    "duties",
    metadata,
    Column("name", String, primary_key=True),
    Column("holder", String, nullable=False),
    Column("expires", Double, nullable=False),
)

# One row: the time that retention goes by. See `retention.py`.
clock = Table(
    "clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("trusted", Double, nullable=False),
    # What a server's own clock said when it last moved that time on.
    Column("seen", Double, nullable=False),
    # For how many seconds servers have run with their clocks far ahead of it.
    Column("doubted", Double, nullable=False),
)

# The webhooks that are still to be delivered.
outbox = Table(
    "outbox",
    metadata,
    Column("review_id", String, primary_key=True),
    # The address's digest, since an address may hold a secret.
    Column("address", String, primary_key=True),
    # What tells this webhook from the item's others. It is empty for the first resolution.
    Column("occasion", String, primary_key=True, server_default=""),
    Column("event", String, nullable=False, server_default="review.resolved"),
    Column("attempts", Integer, nullable=False),
    Column("due", Double, nullable=False),
    ForeignKeyConstraint(["review_id"], [reviews.c.id], ondelete="CASCADE"),
    Index("outbox_by_due", "due"),
)
