"""Deciding an item and amending that. Each writes the label, the twins and the webhooks too, or nothing at all."""

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from knowsvc.errors import RequestError
from knowsvc.protocol import Json
from knowsvc.review import items, labels, reuse
from knowsvc.review.outbox import NOBODY, Subscribers
from knowsvc.review.records import Caller, fingerprint, searchable
from knowsvc.review.tables import reviews

_MAX_DECISIONS_MIB = 16
_RULING = ("correct", "answer", "tool_calls", "for_anyone")
_UNDECIDED = dict.fromkeys(("correct", "answer", "reviewer", "resolved", "answered_with"))


@dataclass(frozen=True)
class Decision:
    """A reviewer's ruling on a draft, with the right answer or calls if they know them."""

    correct: bool
    answer: str | None = None
    tool_calls: list[Json] | None = None
    for_anyone: bool = False
    # The sender's own name for it, by which a repeat is known.
    id: str | None = None


def resolve(
    connection: sa.Connection, review_id: str, caller: Caller, decision: Decision, subscribers: Subscribers = NOBODY
) -> Json:
    """A decision that was made before changes nothing, even if it has since been amended."""
    row = _locked_with_twins(connection, review_id, caller)
    made = _made(row, caller, decision)
    if row.status != "resolved":
        return _decide(connection, row, caller, made, subscribers)
    if not any(_rules_alike(made, earlier) for earlier in row.decisions or ()):
        by = f", by {row.reviewer}" if row.reviewer else ""
        raise RequestError(f"This item already has a different decision{by}", code="already_resolved", status=409)
    return _reply(connection, row, caller)


def amend(
    connection: sa.Connection, review_id: str, caller: Caller, decision: Decision, subscribers: Subscribers = NOBODY
) -> Json:
    row = _locked_with_twins(connection, review_id, caller)
    if row.status != "resolved":
        raise RequestError("This item has no decision to amend: resolve it", code="not_resolved", status=409)
    made = _made(row, caller, decision)
    if decision.id and any(each["id"] == decision.id and _rules_alike(made, each) for each in row.decisions or ()):
        return _reply(connection, row, caller)
    if not items.may_amend(row, caller):
        message = f"Only {row.reviewer or 'the key that decided it'} or an admin may amend this decision"
        raise RequestError(message, code="not_your_decision", status=403)
    if _rules_alike(made, items.decision_of(row)):
        return _reply(connection, row, caller)
    if len(to_json([row.decisions, made])) > _MAX_DECISIONS_MIB * 2**20:
        message = f"This item's decisions would be over the limit of {_MAX_DECISIONS_MIB} MiB together"
        raise RequestError(message, code="item_too_large", status=413)
    return _decide(connection, row, caller, made, subscribers)


def _decide(connection: sa.Connection, row: Any, caller: Caller, made: Json, subscribers: Subscribers) -> Json:
    labels.put(connection, row.completion_id, row.choice, made["correct"], row.kind)
    _write(connection, row, made, subscribers, answered_with=None, reuse_key=reuse.reuse_key(row, made))
    for twin_id in (*_answered_with(connection, row), *reuse.twins(connection, row, for_anyone=made["for_anyone"])):
        twin = items.locked(connection, twin_id, caller)
        if made["for_anyone"] or twin.user_key == row.user_key:
            _write(connection, twin, made, subscribers, answered_with=row.id)
        else:  # The answer is no longer for anyone, so another user's question waits again.
            items.change(connection, twin.id, status="open", **_UNDECIDED)
            subscribers.announce(connection, twin.id, twin.profile, "review.amended", f"_{len(twin.decisions)}_undone")
    return _reply(connection, row, caller)


def _write(connection: sa.Connection, row: Any, made: Json, subscribers: Subscribers, **values: str | None) -> None:
    decisions = [*(row.decisions or ()), made]
    items.change(
        connection,
        row.id,
        **{name: made[name] for name in ("correct", "answer", "reviewer")},
        status="resolved",
        lease_expires=None,
        holder=None,
        resolved=made["resolved_at"],
        decisions=decisions,
        words=f"{row.words or ''}\n{searchable([made['answer'], made['tool_calls']])}",
        **values,
    )
    if row.kind != "audit":
        occasion = f"_{len(decisions)}" if row.decisions else ""
        event = "review.amended" if row.status == "resolved" else "review.resolved"
        subscribers.announce(connection, row.id, row.profile, event, occasion)


def _locked_with_twins(connection: sa.Connection, review_id: str, caller: Caller) -> Any:
    """Twins are locked in one order, or two reviewers who decide one each would wait for each other."""
    if match := items.found(connection, sa.select(reviews.c.match_key), review_id).match_key:
        waiting = (reviews.c.match_key == match) & items.UNRESOLVED
        group = waiting | (reviews.c.id == review_id) | (reviews.c.answered_with == review_id)
        connection.execute(sa.select(reviews.c.id).where(group).order_by(reviews.c.id).with_for_update()).all()
    return items.locked(connection, review_id, caller)


def _answered_with(connection: sa.Connection, row: Any) -> list[str]:
    return sorted(connection.scalars(sa.select(reviews.c.id).where(reviews.c.answered_with == row.id)))


def _reply(connection: sa.Connection, row: Any, caller: Caller) -> Json:
    return items.get(connection, row.id, caller) | {"answered_together": _answered_with(connection, row)}


def _made(row: Any, caller: Caller, decision: Decision) -> Json:
    """The decision as it is stored. To accept a draft is to give it as the answer."""
    answer, calls, details = decision.answer, decision.tool_calls, row.details or {}
    if decision.correct and answer is None and calls is None:
        answer, calls = row.draft or None, details.get("draft_tool_calls")
        if not (answer or calls):
            raise RequestError("The draft is empty, so it cannot be correct. Give an answer", param="correct")
    return {
        "correct": decision.correct,
        "answer": answer,
        "tool_calls": calls and [_checked_call(row, at, call) for at, call in enumerate(calls)],
        "for_anyone": decision.for_anyone,
        "reviewer": caller.name,
        "resolved_at": time.time(),
        "id": decision.id,
        "owner": caller.owner,
    }


def _checked_call(row: Any, at: int, call: Json) -> Json:
    """The application will run this call, so it must name one of its tools and have whole arguments."""
    function, param = call["function"], f"tool_calls.{at}.function"
    tools = (each.get("function") for each in (row.parts or {}).get("tools", ()))
    offered = [str(tool.get("name")) for tool in tools if isinstance(tool, dict)]
    if function["name"] not in offered:
        raise RequestError(f"{param}.name: the request offers {', '.join(offered) or 'no tool'}", param=f"{param}.name")
    try:
        is_object = isinstance(from_json(function["arguments"], allow_inf_nan=False), dict)
    except ValueError:
        is_object = False
    if not is_object:
        raise RequestError(f"{param}.arguments must be the text of a whole JSON object", param=f"{param}.arguments")
    return {"id": call.get("id") or f"call_{fingerprint(row.id, at)[:24]}", "type": "function", "function": function}


def _rules_alike(one: Json, other: Json) -> bool:
    return all(one[name] == other.get(name) for name in _RULING)
