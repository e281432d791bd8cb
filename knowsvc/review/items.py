"""An item as its application sees it, and as a reviewer does."""

import time
from typing import Any

import sqlalchemy as sa

from knowsvc.errors import NotFoundError
from knowsvc.protocol import Json
from knowsvc.review import forms, marks
from knowsvc.review.conversations import MESSAGES, PARTS
from knowsvc.review.labels import UNDECIDED_AUDIT, stored_knowledge
from knowsvc.review.records import REQUEST_PARTS, VERDICT_PARTS, Caller
from knowsvc.review.tables import reviews, verdicts

# What an application sees of an item needs none of its conversation, which may be large.
OUTCOMES = sa.select(
    *reviews.c["id", "status", "lease_expires", "decisions", "kind", "profile", "user", "metadata"],
    *reviews.c["completion_id", "choice", "created"],
).select_from(reviews.join(verdicts))
ITEMS = OUTCOMES.add_columns(
    *reviews.c["draft", "details", "resolved", "match_key", "answered_with"],
    MESSAGES,
    PARTS,
    verdicts.c.knowledge,
    UNDECIDED_AUDIT.label("blind"),
)
UNRESOLVED = reviews.c.status.in_(["open", "claimed"])

_OUTCOME = ("correct", "answer", "tool_calls", "reviewer", "resolved_at")


def get(connection: sa.Connection, review_id: str, caller: Caller) -> Json:
    row = found(connection, (ITEMS if caller.sees_all else OUTCOMES).where(caller.may_see()), review_id)
    return for_reviewer(row, caller) if caller.sees_all else for_application(row)


def locked(connection: sa.Connection, review_id: str, caller: Caller, *more: sa.ColumnElement[Any]) -> Any:
    query = sa.select(reviews, PARTS, *more).where(caller.may_use(reviews.c.profile))
    return found(connection, query.with_for_update(), review_id)


def found(connection: sa.Connection, query: sa.Select[Any], review_id: str) -> Any:
    if (row := connection.execute(query.where(reviews.c.id == review_id)).first()) is None:
        raise NotFoundError(f"There is no review {review_id!r}", code="review_not_found")
    return row


def oldest_first(query: sa.Select[Any], status: str, after: str = "") -> sa.Select[Any]:
    """The status is given as a range. Given one value, PostgreSQL walks all items by id, the resolved ones too."""
    place = (reviews.c.status, reviews.c.id)
    return query.where(sa.tuple_(*place) > (status, after), reviews.c.status <= status).order_by(*place)


def change(connection: sa.Connection, review_id: str, **values: object) -> None:
    connection.execute(sa.update(reviews).where(reviews.c.id == review_id).values(**values))


def decision_of(row: Any) -> Json:
    """The decision that counts, or nothing."""
    return dict(row.decisions[-1]) if row.status == "resolved" and row.decisions else {}


def may_amend(row: Any, caller: Caller) -> bool:
    return row.status == "resolved" and (caller.is_admin or decision_of(row).get("owner") in caller.owners)


def for_application(row: Any) -> Json:
    """The draft was withheld from the application, and stays so unless a person accepts it."""
    expired, decision = row.status == "claimed" and row.lease_expires <= time.time(), decision_of(row)
    return {
        "id": row.id,
        "status": "open" if expired else row.status,
        **{name: decision.get(name) for name in _OUTCOME},
        **{name: getattr(row, name) for name in ("kind", "profile", "user", "metadata", "completion_id", "choice")},
        "created": row.created,
    }


def for_reviewer(row: Any, caller: Caller) -> Json:
    details = (row.parts or {}) | (row.details or {})
    parts = {name: details[name] for name in VERDICT_PARTS if name in details}
    decisions = (row.decisions or []) if row.status == "resolved" else []
    return for_application(row) | {
        "messages": row.messages,
        "draft": row.draft,
        **{name: details.get(name) for name in (*REQUEST_PARTS, "draft_tool_calls")},
        "cut_off": details.get("cut_off", False),
        "draft_fault": forms.draft_fault(row.parts or {}, details, row.draft),
        # An audit checks the confidence, so the confidence must not sway it.
        "knowledge": None if row.blind else stored_knowledge(row.knowledge) | parts,
        "blind": _without_confidences(parts) if row.blind else None,
        "lease_expires": row.lease_expires,
        "reusable": row.match_key is not None,
        "for_anyone": decision_of(row).get("for_anyone", False),
        **marks.of(decision_of(row)),
        "answered_with": row.answered_with,
        "decisions": [_shown(each) for each in decisions],
        "may_amend": may_amend(row, caller),
    }


def _shown(decision: Json) -> Json:
    return {name: decision[name] for name in (*_OUTCOME, "for_anyone")} | marks.of(decision)


def _without_confidences(parts: Json) -> Json:
    """A `problem` would tell which parts are below the threshold."""
    hidden = {"confidence": None, "problem": None}
    blind = {name: [each | hidden for each in parts[name]] for name in parts.keys() - {"options"}}
    if "options" in parts:  # Their order would tell the likeliest.
        labels = sorted(option["label"] for option in parts["options"])
        blind["options"] = [{"label": label, "probability": None} for label in labels]
    return blind
