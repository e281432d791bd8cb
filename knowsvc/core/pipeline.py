"""One request, from its lease to its last event. Whole replies, streams and scored replies all come through here."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, aclosing

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.draft import Draft
from knowsvc.chat.request import usage
from knowsvc.common import logs
from knowsvc.common.threads import off_the_loop, size_of
from knowsvc.core import delivery, failures, reusing
from knowsvc.core.events import Delta, Event, Request, Started, Usage, Verdict, Withheld
from knowsvc.core.passes import Passes
from knowsvc.core.prepared import PreparedRequest, Preparer
from knowsvc.core.trimming import trimmed
from knowsvc.core.verdict_log import VerdictLog
from knowsvc.core.watching import watched
from knowsvc.engines.base import Engine
from knowsvc.errors import EngineError
from knowsvc.protocol import Json, Knowledge
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.releases.serving import Releases
from knowsvc.review.service import ReviewService

Lease = AbstractAsyncContextManager[LoadedRelease]
# In characters. A longer request is held against the model's context before any time is spent on reading it.
_SURELY_READABLE = 32_000
# The pieces of a stream that was held are sent this many at a time, and other requests have a turn between.
_BURST = 100


class Pipeline:
    """The way from a request to its events, over one engine."""

    def __init__(self, engine: Engine, releases: Releases, reviews: ReviewService, preparer: Preparer) -> None:
        self.preparer = preparer
        self._engine = engine
        self._releases = releases
        self._reviews = reviews

    async def run(self, request: Request, lease: Lease | None = None) -> AsyncGenerator[Event]:
        """Closing the generator cancels every pass. Without a `lease`, the request's own release answers."""
        size = size_of(request.chat.body, request.logged_reply)
        if size > _SURELY_READABLE:
            await self._engine.check_length(request.chat.body, request.logged_reply)
        lease = lease or self._releases.lease(request.options.release, request.profile)
        async with watched(request, self._engine.model.names[0]), lease as release:
            prepared = await self.preparer.prepare(request, release)
            completion_id = f"{request.id_prefix}{secrets.token_hex(16)}"
            started = Started(completion_id, int(time.time()), prepared.model_name, release.id)
            logs.completion_id.set(started.id)
            verdict_log = await off_the_loop(size, VerdictLog, self._reviews, request, started.id, prepared)
            is_retry = await verdict_log.check_retry()
            if not is_retry and (decision := await reusing.earlier_decision(self._reviews, prepared, verdict_log)):
                yield started
                for event in await reusing.served_again(prepared, verdict_log, decision):
                    yield event
                return
            if not is_retry:
                await verdict_log.check_queue()
            async with failures.unquoted(prepared), aclosing(Passes(prepared)) as passes:
                await passes.start_direct()
                yield started
                passes.start_others()
                early = await passes.early_verdict()
                if prepared.policy.options.mode == "off":
                    events = _unjudged(passes)
                elif prepared.policy.options.mode == "trim":
                    events = trimmed(prepared, passes, verdict_log)
                elif early and not early.knows and not (verdict_log.audited or passes.direct.has_ended):
                    events = _turned_away(prepared, passes, verdict_log, early)  # An audit would need the answer.
                else:
                    events = _judged(prepared, passes, verdict_log, early)
                async with aclosing(events):
                    async for event in events:
                        yield event


async def _judged(
    prepared: PreparedRequest, passes: Passes, verdict_log: VerdictLog, early: Knowledge | None
) -> AsyncGenerator[Event]:
    """Every mode but `flag` holds a choice's pieces until its verdict, unless an early verdict has released them."""
    released = bool(early and early.knows and prepared.chat.streams)
    holding = prepared.policy.options.mode != "flag" and not released
    may_withhold = prepared.policy.withholds and not released
    # An engine's other fields may hold any choice's text. They pass only where all that they can hold is delivered.
    shares_chunks = may_withhold and len(prepared.chat.choices) > 1
    drafts: dict[int, Draft] = defaultdict(passes.direct.new_draft)
    held: dict[int, list[Delta]] = defaultdict(list)
    undelivered = set(prepared.chat.choices)
    async for chunk in passes.direct.chunks():
        if isinstance(chunk, TextChunk):
            drafts[0].add_text(chunk.content)
            if holding:
                delivery.hold_text(held[0], chunk)
            else:
                yield Delta(chunk.choice(), {}, chunk.encoded)
            continue
        if not chunk["choices"]:
            yield Usage(delivery.counts_only(chunk) if may_withhold and undelivered else chunk)
        for choice in chunk["choices"]:
            index = choice["index"]
            drafts[index].add(choice)
            piece = await delivery.cleaned(choice, prepared.chat)
            held[index].append(Delta(piece, delivery.counts_only(chunk) if shares_chunks else chunk))
            if choice.get("finish_reason") or not prepared.chat.streams:
                events = await _settled(prepared, passes, verdict_log, drafts.pop(index), held.pop(index), released)
                if isinstance(events[-1], Verdict):
                    undelivered.discard(index)
                for count, event in enumerate(events, 1):
                    yield event
                    if not count % _BURST:
                        await asyncio.sleep(0)
            elif not holding:
                yield held[index].pop()
    if drafts:
        raise EngineError("The engine's stream ended before its answer did")


async def _settled(
    prepared: PreparedRequest,
    passes: Passes,
    verdict_log: VerdictLog,
    draft: Draft,
    pieces: list[Delta],
    released: bool,
) -> list[Event]:
    """Judge a whole choice, word it, record it, and deliver or withhold it."""
    index = pieces[-1].choice["index"]
    evidence, knowledge, on_text = await passes.judged(draft)
    if released:
        knowledge = knowledge.model_copy(update={"action": "answered"})
    elif prepared.hedges(knowledge):
        knowledge, pieces = await delivery.hedged(prepared, evidence, knowledge, pieces)
    # A person's answer to the text alone must not be served again in place of the calls.
    knowledge = await verdict_log.file(index, knowledge, evidence, reusable=not on_text)
    if knowledge.action in ("abstained", "sent_to_review"):
        withheld = Withheld(index, prepared.policy.message, knowledge.withheld())
        passes_calls = prepared.policy.options.calls == "deliver" or (
            on_text and not await verdict_log.holds_calls(index)
        )
        if draft.calls and passes_calls:
            withheld.calls, withheld.finish_reason = draft.tool_calls, pieces[-1].choice.get("finish_reason") or "stop"
        return [withheld]
    knowledge = await off_the_loop(len(prepared.logged_reply or ""), prepared.in_callers_text, knowledge)
    return [*pieces[:-1], Verdict(pieces[-1], knowledge)]


async def _turned_away(
    prepared: PreparedRequest, passes: Passes, verdict_log: VerdictLog, early: Knowledge
) -> AsyncGenerator[Event]:
    await passes.direct.aclose()
    for index in prepared.chat.choices:
        yield Withheld(index, prepared.policy.message, await verdict_log.file(index, early))
    if prepared.chat.wants_usage:
        counts: Json = usage(await prepared.engine.count_prompt(prepared.chat.body), completion_tokens=0)
        yield Usage({"choices": [], "usage": counts})


async def _unjudged(passes: Passes) -> AsyncGenerator[Event]:
    async for chunk in passes.direct.chunks():
        if isinstance(chunk, TextChunk):
            yield Delta(chunk.choice(), {}, chunk.encoded)
            continue
        if not chunk["choices"]:
            yield Usage(chunk)
        for choice in chunk["choices"]:
            yield Delta(delivery.without_our_fields(choice), chunk)
