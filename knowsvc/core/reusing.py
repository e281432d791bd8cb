"""Serve a person's earlier answer in place of the model's."""

import asyncio
import secrets
from contextlib import suppress

from knowsvc.chat import constraints
from knowsvc.chat.request import usage
from knowsvc.core.events import Delta, Event, Usage, Verdict
from knowsvc.core.prepared import PreparedRequest
from knowsvc.core.verdict_log import VerdictLog
from knowsvc.errors import UnavailableError
from knowsvc.protocol import Json, Knowledge
from knowsvc.review import reuse
from knowsvc.review.service import ReviewService

# A mode that queues nothing does without the database, so it waits only this long for one that hangs,
# and not at all once that is known.
_LOOKUP_SECONDS = 1


async def earlier_decision(reviews: ReviewService, prepared: PreparedRequest, verdict_log: VerdictLog) -> Json | None:
    """A person's answer to this request, if it has the form that the caller's program counts on."""
    if decision := await _look_up(reviews, prepared, verdict_log):
        reply = decision["answer"], decision["tool_calls"]
        if await asyncio.to_thread(constraints.fits, prepared.chat, *reply):
            return decision
    return None


async def _look_up(reviews: ReviewService, prepared: PreparedRequest, verdict_log: VerdictLog) -> Json | None:
    queues = prepared.policy.queues
    if verdict_log.match_key is not None and (queues or not reviews.database.is_down):
        with suppress(UnavailableError, TimeoutError):
            reviews.check_waiting()
            with reviews.set_aside():
                async with asyncio.timeout(None if queues else _LOOKUP_SECONDS):
                    return await reviews.database.read(reuse.find, verdict_log.match_key, verdict_log.person_key)
    return None


async def served_again(prepared: PreparedRequest, verdict_log: VerdictLog, decision: Json) -> list[Event]:
    """No model runs, so there is no confidence, and no token is counted."""
    chat, policy = prepared.chat, prepared.policy
    knowledge = Knowledge(
        knows=True,
        confidence=None,
        calibrated=False,
        calibration=None,
        threshold=None,
        action="reused",
        removed=0 if policy.options.mode == "trim" else None,
        reason=None,
        review_id=decision["review_id"],
        release=policy.release,
        task=decision["task"] or policy.task,
        profile=verdict_log.profile.name,
        signals={},
        sentences=[] if policy.options.sentences else None,
    )
    chunk = {"object": "chat.completion.chunk" if chat.streams else "chat.completion"}
    events: list[Event] = [
        Verdict(Delta(_choice(index, decision, streams=chat.streams), chunk), await verdict_log.file(index, knowledge))
        for index in chat.choices
    ]
    return [*events, Usage({"choices": [], "usage": usage(0, 0)})] if chat.wants_usage else events


def _choice(index: int, decision: Json, *, streams: bool) -> Json:
    message = {"role": "assistant", "content": decision["answer"], "refusal": None}
    if calls := decision["tool_calls"]:
        message["tool_calls"] = [
            call | {"id": f"call_{secrets.token_hex(12)}"} | ({"index": at} if streams else {})
            for at, call in enumerate(calls)
        ]
    ending = {"logprobs": None, "finish_reason": "tool_calls" if calls else "stop"}
    return {"index": index, "delta" if streams else "message": message, **ending}
