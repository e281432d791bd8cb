"""Which requests one decision answers: those that wait beside its item, and those that come later."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from knowsvc.chat.request import ChatRequest
from knowsvc.protocol import Json
from knowsvc.review import items
from knowsvc.review.records import fingerprint
from knowsvc.review.tables import reviews, verdicts

MATCHED_BY = (reviews.c.match_key, reviews.c.user_key)
# All that a request says about what its answer must be. How it is sampled or sent does not count.
_CONVERSATION = (
    *("messages", "documents", "chat_template_kwargs", "continue_final_message"),
    *("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"),
    *("response_format", "structured_outputs"),
)


def match_key(owner: str, profile: str, chat: ChatRequest) -> str:
    return fingerprint(owner, profile, *map(chat.body.get, _CONVERSATION))


def find(connection: sa.Connection, match: str, user: object) -> Json | None:
    """The latest decision that may be served to this user, with its item's id and task."""
    keys = [match, fingerprint(match, fingerprint(user))]
    query = sa.select(*reviews.c["id", "status", "decisions"], verdicts.c.knowledge).join_from(reviews, verdicts)
    row = connection.execute(query.where(reviews.c.reuse_key.in_(keys)).order_by(reviews.c.resolved.desc())).first()
    return items.decision_of(row) | {"review_id": row.id, "task": row.knowledge.get("task")} if row else None


def reuse_key(row: Any, decision: Json) -> str | None:
    """What `find` knows an item by, if its decision can be served again."""
    if row.match_key is None or not (decision["tool_calls"] or _is_servable(decision["answer"], row.parts or {})):
        return None
    return str(row.match_key) if decision["for_anyone"] else fingerprint(row.match_key, row.user_key)


def twins(connection: sa.Connection, row: Any, *, for_anyone: bool) -> Sequence[str]:
    """The other unresolved items that a decision on this one answers. One that was drawn for an audit must be seen."""
    if row.match_key is None:
        return []
    matching = (reviews.c.match_key == row.match_key, sa.true() if for_anyone else reviews.c.user_key == row.user_key)
    waiting = sa.select(reviews.c.id).join_from(reviews, verdicts).where(items.UNRESOLVED, ~verdicts.c.audited)
    return sorted(connection.scalars(waiting.where(*matching, reviews.c.id != row.id)))


def _is_servable(answer: str | None, parts: Json) -> bool:
    """A caller that asks for JSON would fail on a reviewer's prose."""
    if answer is None or parts.get("response_format", {}).get("type") not in ("json_object", "json_schema"):
        return answer is not None
    try:
        from_json(answer, allow_inf_nan=False)
    except ValueError:
        return False
    return True
