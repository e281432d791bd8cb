"""One request, from its body to its reply. Serving, evaluation and calibration all come through here."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Literal

from knowsvc.calibration.heads import signals_key
from knowsvc.chat import request as chat
from knowsvc.chat.draft import Draft
from knowsvc.chat.prompts import Defuser
from knowsvc.chat.states import RAW, STATES
from knowsvc.common import logs
from knowsvc.common.background import repeating
from knowsvc.core.case import Case
from knowsvc.core.direct import DirectPass
from knowsvc.core.monitor import Monitor
from knowsvc.core.passes import Passes
from knowsvc.core.policy import Policy, is_free_text
from knowsvc.core.replies import Reply, reworded
from knowsvc.core.startup import check_engine
from knowsvc.core.turn import Turn
from knowsvc.engines.base import Engine
from knowsvc.errors import EngineError, RequestError
from knowsvc.hedging.phrasing import Phrasings
from knowsvc.protocol import Abstention, Json, Knowledge
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.review.records import Caller
from knowsvc.review.service import ReviewService
from knowsvc.settings import Settings
from knowsvc.signals.logprobs import TOP_LOGPROBS
from knowsvc.signals.meta import MetaPass
from knowsvc.text import marks

_ANYONE = Caller()
_FOLLOW_SECONDS = 2
# Or a question could dictate the confidence that the model states.
_MARK_DEFUSER = Defuser([marks.OPENING])


class Service:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine = engine
        self.releases = Releases(Registry(settings.home), engine, settings.drain_seconds)
        self.reviews = ReviewService(settings)
        self.settings = settings
        self._meta_pass = MetaPass(engine)
        self._phrasings = Phrasings(settings.phrasings)
        self._defuser = Defuser(engine.model.special_tokens)

    async def complete(
        self, body: Json, caller: Caller = _ANYONE, member: str | None = None, *, show_state: bool = False
    ) -> Json:
        """`show_state` is for fitting a probe: each choice then has its hidden state."""
        async with self._turn(body, caller, member, state="show" if show_state else "use") as turn:
            if turn.policy.options.mode == "off":
                return turn.reply.unjudged(await turn.passes.direct.complete(turn.request))

            direct = asyncio.create_task(turn.passes.direct.complete(turn.reply.scored_request()))
            try:
                turn.passes.start()
                early = await turn.early_verdict()
                if early and not early.knows and not direct.done():
                    direct.cancel()
                    return await self._cancelled_completion(turn, early)
                completion = await direct
            finally:
                direct.cancel()

            choices = []
            for choice in completion["choices"]:
                knowledge, content = settled = await turn.settle(choice["index"], Draft.of(choice))
                if settled.withheld:
                    choices.append(turn.reply.withheld(choice["index"], turn.policy.message, knowledge))
                else:
                    choices.append(turn.reply.delivered(reworded(choice, content) if content else choice, knowledge))
                if show_state and STATES in choice:
                    choices[-1]["state"] = turn.passes.mean_state(choice[STATES]).tolist()
            return turn.reply.stamped({**completion, "choices": choices})

    async def stream(self, body: Json, caller: Caller = _ANYONE) -> AsyncGenerator[Json | None]:
        """The reply's chunks. `None` comes first, once the engine has taken the request: from there on it is a 200."""
        async with self._turn(body, caller) as turn:
            off = turn.policy.options.mode == "off"
            if turn.policy.withholds:
                turn.passes.start()
            request = turn.request if off else turn.reply.scored_request()
            async with aclosing(turn.passes.direct.stream(request)) as direct:
                first = await anext(direct)
                yield None
                if off:
                    async for chunk in _chain(first, direct):
                        yield turn.reply.unjudged(chunk)
                    return
                # In flag mode the meta pass starts only now, and so does not delay the first token.
                turn.passes.start()
                early = await turn.early_verdict()
                if early is None or early.knows:
                    async for chunk in self._judged(turn, _chain(first, direct), released=early is not None):
                        yield chunk
                    return
            for index in turn.choices:
                for chunk in turn.reply.withheld_chunks(index, turn.policy.message, await turn.case.file(index, early)):
                    yield chunk
            if turn.request.get("stream_options", {}).get("include_usage"):
                yield turn.reply.chunk([], usage=await self._cancelled_usage(turn))

    async def score(self, body: Json, response: str, member: str | None = None) -> Knowledge:
        """The verdict on a reply that already exists, as if the model had just written it."""
        async with self._turn(body, _ANYONE, member, state="none") as turn:
            if turn.policy.options.mode != "flag":
                raise RequestError("Only mode 'flag' can score a reply", param="abstention.mode")
            turn.passes.start()
            draft = Draft(self._defuser.text(response), has_reasoning=self.engine.model.opens_reasoning)
            # Whoever wrote it stated no confidence, like a reply that is cut off before its first.
            draft.stated = marks.Stated(draft.content, [], cut_off=True)
            if text := draft.content.strip():
                draft.entries, _ = await turn.passes.direct.engine.score_reply(turn.request, text, TOP_LOGPROBS)
            knowledge = await turn.passes.verdict(draft)
            if not turn.policy.options.sentences:
                return knowledge
            sentences = self._defuser.original(response, await turn.passes.sentences(draft, knowledge))
            return knowledge.model_copy(update={"sentences": sentences})

    async def start(self) -> None:
        """Check that the engine can give a verdict's signals, load the active release, and say what it is."""
        await check_engine(self.engine, self._meta_pass)
        await self.reviews.check()
        await self.releases.recover()
        self.releases.announce()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A server's work between requests. A command that loads the model itself does none of it."""
        jobs = {
            "Following promotions": (self.releases.follow, _FOLLOW_SECONDS),
            "Unloading idle members": (self.releases.members.unload_idle, _FOLLOW_SECONDS),
            "Refreshing the gauges": (Monitor(self.reviews, self.releases).refresh, self.settings.gauge_seconds),
        }
        async with self.reviews.running(), repeating(jobs):
            yield

    @asynccontextmanager
    async def _turn(
        self, body: Json, caller: Caller, member: str | None = None, state: Literal["none", "use", "show"] = "use"
    ) -> AsyncIterator[Turn]:
        options = Abstention.parse(body.get("abstention"), self.settings.mode)
        options = options.model_copy(update={"synthetic": True}) if member else options
        has_state = self.engine.model.has_states and state != "none" and not body.get("use_beam_search")
        if state == "show" and not has_state:
            raise RequestError(
                "--probe needs hidden states: serve on the local engine, or on vLLM with --hidden-states"
            )
        phrasing = self._phrasings[options.phrasing]
        request = self._defuser.request(chat.checked(body))
        names = self.engine.model.names
        async with self.releases.lease_member(member) if member else self.releases.lease(options.release) as release:
            request = _MARK_DEFUSER.request(request) if release.states_confidence else request
            # Any other name that the engine accepts is an adapter that knowsvc knows nothing about.
            is_ours = request.get("model", names[0]) in names
            applies = is_ours and is_free_text(request)
            calibration = release.calibration if applies else None
            policy = Policy.choose(options, release.id, calibration, self.settings.min_confidence, has_state=has_state)
            reply = Reply(request, release.id, names[0])
            logs.completion_id.set(reply.id)
            key = signals_key(self.releases.model, release.model_key, policy.language) if applies else None
            case = Case(self.reviews, caller, reply.id, body["messages"], policy, key)
            await case.check_queue(needs_room=bool(request.get("stream")))
            reads = (policy.probe or state == "show") and options.mode != "off"
            engine = release.direct_engine(self.engine).with_readout(RAW if reads else None)
            direct = DirectPass(engine, marked=release.states_confidence and is_ours)
            with Passes(direct, self._meta_pass.on(release.meta_engine(self.engine)), request, policy) as passes:
                yield Turn(request, reply, passes, case, phrasing, self.engine)

    async def _judged(self, turn: Turn, direct: AsyncGenerator[Json], *, released: bool) -> AsyncGenerator[Json]:
        """Each choice's chunks, with its verdict on the last. Every mode but `flag` holds them until then."""
        holding = turn.policy.options.mode != "flag" and not released
        drafts: dict[int, Draft] = defaultdict(Draft)
        held: dict[int, list[Json]] = defaultdict(list)
        async for chunk in direct:
            if not chunk["choices"]:
                yield turn.reply.stamped(chunk)
            for choice in chunk["choices"]:
                index = choice["index"]
                drafts[index].add(choice)
                held[index].append(chunk | {"choices": [choice]})
                if choice.get("finish_reason"):
                    settled = await turn.settle(index, drafts.pop(index), released=released)
                    if settled.withheld:
                        ready = turn.reply.withheld_chunks(index, turn.policy.message, settled.knowledge)
                    else:
                        ready = turn.reply.delivered_chunks(held.pop(index), *settled)
                else:
                    ready = [] if holding else turn.reply.delivered_chunks(held.pop(index))
                for each in ready:
                    yield each
        if drafts:
            raise EngineError("The engine's stream ended before its answer did")

    async def _cancelled_completion(self, turn: Turn, early: Knowledge) -> Json:
        choices = [
            turn.reply.withheld(index, turn.policy.message, await turn.case.file(index, early))
            for index in turn.choices
        ]
        usage = await self._cancelled_usage(turn)
        return turn.reply.stamped({"object": "chat.completion", "choices": choices, "usage": usage})

    async def _cancelled_usage(self, turn: Turn) -> Json:
        return chat.usage(await self.engine.count_prompt(turn.request), completion_tokens=0)


async def _chain(first: Json, rest: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    yield first
    async for chunk in rest:
        yield chunk
