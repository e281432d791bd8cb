"""Deciding an item and amending that. Each writes the label, the twins and the webhooks too, or nothing at all."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from knowsvc.chat import constraints
from knowsvc.chat.request import ChatRequest
from knowsvc.errors import RequestError
from knowsvc.protocol import Json
from knowsvc.review import forms, items, labels, marks, reuse, twins
from knowsvc.review.outbox import NOBODY, Subscribers
from knowsvc.review.records import Caller, fingerprint, searchable

_MAX_DECISIONS_MIB = 16
_RULING = ("correct", "answer", "tool_calls", "for_anyone")
_UNDECIDED = dict.fromkeys(("correct", "answer", "reviewer", "resolved", "answered_with", "reuse_key"))


@dataclass(frozen=True)
class Decision:
    """A reviewer's ruling on a draft, with the right answer or calls if they know them."""

    correct: bool
    answer: str | None = None
    tool_calls: list[Json] | None = None
    for_anyone: bool = False
    # The sender's own name for it, by which a repeat is known.
    id: str | None = None
    wrong_spans: Sequence[Sequence[int]] = ()
    wrong_paths: Sequence[str] = ()
    # The `resolved_at` of the decision that an amendment's sender saw.
    replaces: float | None = None


def resolve(
    connection: sa.Connection, review_id: str, caller: Caller, decision: Decision, subscribers: Subscribers = NOBODY
) -> Json:
    """A decision that was made before changes nothing, even if it has since been amended or taken back."""
    row = twins.locked(connection, review_id, caller)
    made = _made(row, caller, decision)
    if _is_repeat(row, made):
        return _reply(connection, row, caller)
    if row.status != "resolved":
        return _decide(connection, row, caller, made, subscribers)
    if not any(_rules_alike(made, earlier) for earlier in row.decisions or ()):
        by = f", by {row.reviewer}" if row.reviewer else ""
        raise RequestError(f"This item already has a different decision{by}", code="already_resolved", status=409)
    return _reply(connection, row, caller)


def amend(
    connection: sa.Connection, review_id: str, caller: Caller, decision: Decision, subscribers: Subscribers = NOBODY
) -> Json:
    row = twins.locked(connection, review_id, caller)
    made = _made(row, caller, decision)
    if _is_repeat(row, made):
        return _reply(connection, row, caller)
    if row.status != "resolved":
        raise RequestError("This item has no decision to amend: resolve it", code="not_resolved", status=409)
    if not items.may_amend(row, caller):
        message = f"Only {row.reviewer or 'the key that decided it'} or an admin may amend this decision"
        raise RequestError(message, code="not_your_decision", status=403)
    if _rules_alike(made, items.decision_of(row)):
        return _reply(connection, row, caller)
    if decision.replaces not in (None, items.decision_of(row).get("resolved_at")):
        by = f", by {row.reviewer}" if row.reviewer else ""
        raise RequestError(f"This decision has been amended meanwhile{by}", code="decision_changed", status=409)
    if len(to_json([row.decisions, made])) > _MAX_DECISIONS_MIB * 2**20:
        message = f"This item's decisions would be over the limit of {_MAX_DECISIONS_MIB} MiB together"
        raise RequestError(message, code="item_too_large", status=413)
    return _decide(connection, row, caller, made, subscribers)


def _decide(connection: sa.Connection, row: Any, caller: Caller, made: Json, subscribers: Subscribers) -> Json:
    """The newest decision counts for every item that shared the last one. Those that it is not for wait again."""
    for_anyone = made["for_anyone"]
    original_id = twins.original_of(connection, row.id)
    sharing_ids = twins.decided(connection, original_id, besides=row.id)
    sharing = [twins.without_request(connection, each) for each in sharing_ids]
    if row.status != "resolved" and sharing and _confirms(row, made, items.decision_of(sharing[0])):
        _write(connection, row, made, subscribers, answered_with=original_id)
        return _reply(connection, row, caller)

    reached = [each for each in sharing if twins.reaches(row, each, for_anyone=for_anyone)]
    waiting_ids = twins.waiting(connection, row, for_anyone=for_anyone)
    waiting = [twins.without_request(connection, each) for each in waiting_ids]
    for other in sharing:
        if not twins.reaches(row, other, for_anyone=for_anyone):
            _reopen(connection, other, subscribers)
    original = next((each for each in reached if each.id == original_id), row)
    _write_original(connection, original, _about_the_draft(made, row, original), subscribers)
    for twin in (row, *reached, *waiting):
        if twin is not original:
            own = _marked_for(made, row, twin)
            _write(connection, twin, own, subscribers, answered_with=original.id, reuse_key=None)
    return _reply(connection, row, caller)


def _confirms(escalation: Any, made: Json, standing: Json) -> bool:
    """Whether a decision on an escalation leaves the reused answer as it stands.

    Its draft may be the application's own wording, or an answer that was since amended. To accept it corrects nothing.
    """
    is_same = _answer_of(made) == _answer_of(standing)
    if made["for_anyone"]:
        return is_same and bool(standing["for_anyone"])
    is_accepted = made["correct"] and _answer_of(made) == _draft_of(escalation)
    return is_same or bool(is_accepted)


def _about_the_draft(made: Json, seen: Any, original: Any) -> Json:
    """Where the reviewer saw another draft than the original's, that one is right only if it is now the answer."""
    if _draft_of(seen) == _draft_of(original):
        return made
    correct = _draft_of(original) == _answer_of(made) != _said(None, None)
    return _marked_for(made, seen, original) | {"correct": correct}


def _marked_for(made: Json, seen: Any, other: Any) -> Json:
    """Marks are places in the draft that the reviewer saw, and say nothing of another."""
    return made if _draft_of(seen) == _draft_of(other) else made | marks.of({})


def _answer_of(decision: Json) -> tuple[str | None, list[Json]]:
    return _said(decision["answer"], decision["tool_calls"])


def _draft_of(row: Any) -> tuple[str | None, list[Json]]:
    return _said(row.draft, (row.details or {}).get("draft_tool_calls"))


def _said(text: str | None, calls: list[Json] | None) -> tuple[str | None, list[Json]]:
    return text or None, [call["function"] for call in calls or ()]


def _write_original(connection: sa.Connection, row: Any, made: Json, subscribers: Subscribers) -> None:
    labels.put(connection, row.completion_id, row.choice, made["correct"], row.kind)
    audience = row.match_key if made["for_anyone"] else row.person_key
    if audience:
        reuse.retire(connection, audience)
    has_answer = made["answer"] or made["tool_calls"]
    _write(connection, row, made, subscribers, answered_with=None, reuse_key=audience if has_answer else None)


def _reopen(connection: sa.Connection, row: Any, subscribers: Subscribers) -> None:
    items.change(connection, row.id, status="open", **_UNDECIDED)
    labels.withdraw(connection, row)
    subscribers.announce(connection, row.id, row.profile, "review.amended", f"_{len(row.decisions)}_undone")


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


def _reply(connection: sa.Connection, row: Any, caller: Caller) -> Json:
    item = items.get(connection, row.id, caller)
    original_id = twins.original_of(connection, row.id)
    together = twins.decided(connection, original_id, besides=row.id) if item["status"] == "resolved" else []
    return item | {"answered_together": together}


def _made(row: Any, caller: Caller, decision: Decision) -> Json:
    """The decision as it is stored. To accept a draft is to give it as the answer."""
    answer, calls, details = decision.answer, decision.tool_calls, row.details or {}
    request = ChatRequest(row.parts or {})
    if decision.correct and answer is None and calls is None:
        answer, calls = row.draft or None, details.get("draft_tool_calls")
        if not (answer or calls):
            raise RequestError("The draft is empty, so it cannot be correct. Give an answer", param="correct")
    elif answer is not None and not calls and (fault := forms.answer_fault(request.body, details, answer)):
        raise RequestError(f"answer {fault}", param="answer")
    return {
        "correct": decision.correct,
        "answer": answer,
        "tool_calls": calls and [_checked_call(request, row, at, call) for at, call in enumerate(calls)],
        "for_anyone": decision.for_anyone,
        **marks.checked(details, decision.wrong_spans, decision.wrong_paths, correct=decision.correct),
        "reviewer": caller.name,
        "resolved_at": time.time(),
        "id": decision.id,
        "owner": caller.owner,
    }


def _checked_call(request: ChatRequest, row: Any, at: int, call: Json) -> Json:
    """The application will run this call, so it must name one of its tools and have that tool's arguments."""
    function = call["function"]
    if fault := constraints.call_fault(request, function):
        field, cause = fault
        param = f"tool_calls.{at}.function.{field}"
        raise RequestError(f"{param} {cause}", param=param)
    return {"id": call.get("id") or f"call_{fingerprint(row.id, at)[:24]}", "type": "function", "function": function}


def _is_repeat(row: Any, made: Json) -> bool:
    named_alike = (each for each in row.decisions or () if each["id"] == made["id"])
    return made["id"] is not None and any(_rules_alike(made, each) for each in named_alike)


def _rules_alike(one: Json, other: Json) -> bool:
    return all(one[name] == other.get(name) for name in _RULING) and marks.of(one) == marks.of(other)
