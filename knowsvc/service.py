"""One request, from its body to its reply. Serving, evaluation and calibration all come through here."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from knowsvc import chat, logs
from knowsvc.chores import repeating
from knowsvc.engines.base import Engine
from knowsvc.errors import EngineError, RequestError
from knowsvc.monitor import Monitor
from knowsvc.protocol import Abstention, Json, Knowledge
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.replies import Reply
from knowsvc.review.case import Case
from knowsvc.review.desk import Desk
from knowsvc.review.records import Caller
from knowsvc.settings import Settings
from knowsvc.verdict.calibration import signals_key
from knowsvc.verdict.check import check_engine
from knowsvc.verdict.draft import Draft
from knowsvc.verdict.meta import MetaPass
from knowsvc.verdict.passes import Passes
from knowsvc.verdict.policy import Policy, is_free_text
from knowsvc.verdict.prompts import Defuser
from knowsvc.verdict.signals import TOP_LOGPROBS

_ANYONE = Caller()
_FOLLOW_SECONDS = 2


@dataclass(frozen=True)
class _Turn:
    request: Json
    reply: Reply
    passes: Passes
    case: Case

    @property
    def policy(self) -> Policy:
        return self.passes.policy

    @property
    def choices(self) -> range:
        return range(self.request.get("n", 1))

    async def early_verdict(self) -> Knowledge | None:
        early = await self.passes.early_verdict()
        # An audit needs the answer, so that one is withheld when it is whole, and not cancelled.
        return None if early and not early.knows and self.case.audited else early


class Service:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine = engine
        self.releases = Releases(Registry(settings.home), engine, settings.drain_seconds)
        self.desk = Desk(settings)
        self.settings = settings
        self._meta_pass = MetaPass(engine)
        self._defuser = Defuser(engine.model.special_tokens)

    async def complete(self, body: Json, caller: Caller = _ANYONE) -> Json:
        async with self._turn(body, caller) as turn:
            if turn.policy.options.mode == "off":
                return turn.reply.stamped(await self.engine.complete(turn.request))

            direct = asyncio.create_task(self.engine.complete(turn.reply.scored_request()))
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
                draft = Draft.of(choice)
                knowledge = await turn.case.file(choice["index"], await turn.passes.verdict(draft), draft.answer)
                if knowledge.action == "answered":
                    choices.append(turn.reply.delivered(choice, knowledge))
                else:
                    choices.append(turn.reply.withheld(choice["index"], turn.policy.message, knowledge))
            return turn.reply.stamped({**completion, "choices": choices})

    async def stream(self, body: Json, caller: Caller = _ANYONE) -> AsyncGenerator[Json | None]:
        """The reply's chunks. `None` comes first, once the engine has taken the request: from there on it is a 200."""
        async with self._turn(body, caller) as turn:
            off = turn.policy.options.mode == "off"
            if turn.policy.withholds:
                turn.passes.start()
            async with aclosing(self.engine.stream(turn.request if off else turn.reply.scored_request())) as direct:
                first = await anext(direct)
                yield None
                if off:
                    async for chunk in _chain(first, direct):
                        yield turn.reply.stamped(chunk)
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

    async def score(self, body: Json, response: str) -> Knowledge:
        """The verdict on a reply that already exists, as if the model had just written it."""
        async with self._turn(body, _ANYONE) as turn:
            if turn.policy.options.mode != "flag":
                raise RequestError("Only mode 'flag' can score a reply", param="abstention.mode")
            turn.passes.start()
            draft = Draft(self._defuser.text(response).strip(), has_reasoning=self.engine.model.opens_reasoning)
            if draft.content:
                draft.entries = await self.engine.score_reply(turn.request, draft.content, TOP_LOGPROBS)
            return await turn.passes.verdict(draft)

    async def start(self) -> None:
        """Check that the engine can give a verdict's signals, load the active release, and say what it is."""
        await check_engine(self.engine, self._meta_pass)
        await self.desk.check()
        await self.releases.recover()
        self.releases.announce()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A server's work between requests. A command that loads the model itself does none of it."""
        chores = {
            "Following promotions": (self.releases.follow, _FOLLOW_SECONDS),
            "Refreshing the gauges": (Monitor(self.desk, self.releases).refresh, self.settings.gauge_seconds),
        }
        async with self.desk.running(), repeating(chores):
            yield

    @asynccontextmanager
    async def _turn(self, body: Json, caller: Caller) -> AsyncIterator[_Turn]:
        options = Abstention.parse(body.get("abstention"), self.settings.mode)
        request = self._defuser.request(chat.checked(body))
        names = self.engine.model.names
        async with self.releases.lease(options.release) as release:
            # Any other name that the engine accepts is an adapter that knowsvc knows nothing about.
            applies = request.get("model", names[0]) in names and is_free_text(request)
            calibration = release.calibration if applies else None
            policy = Policy.choose(options, release.id, calibration, self.settings.min_confidence)
            reply = Reply(request, release.id, names[0])
            logs.completion_id.set(reply.id)
            key = signals_key(self.releases.model, release.model_key, policy.language) if applies else None
            case = Case(self.desk, caller, reply.id, body["messages"], policy, key)
            await case.check_queue(has_room=bool(request.get("stream")))
            with Passes(self.engine, self._meta_pass.through(release.meta_adapter), request, policy) as passes:
                yield _Turn(request, reply, passes, case)

    async def _judged(self, turn: _Turn, direct: AsyncGenerator[Json], *, released: bool) -> AsyncGenerator[Json]:
        """Each choice's chunks, with its verdict on the last. A withholding mode holds them until then."""
        holding = turn.policy.withholds and not released
        drafts: dict[int, Draft] = defaultdict(Draft)
        held: dict[int, list[Json]] = defaultdict(list)
        async for chunk in direct:
            if not chunk["choices"]:
                yield turn.reply.stamped(chunk)
            for choice in chunk["choices"]:
                index, knowledge = choice["index"], None
                drafts[index].add(choice)
                if choice.get("finish_reason"):
                    knowledge = await turn.passes.verdict(draft := drafts.pop(index))
                    if released:
                        knowledge = knowledge.model_copy(update={"action": "answered"})
                    knowledge = await turn.case.file(index, knowledge, draft.answer)
                held[index].append(turn.reply.stamped({**chunk, "choices": [turn.reply.delivered(choice, knowledge)]}))
                if knowledge and knowledge.action != "answered":
                    held[index] = turn.reply.withheld_chunks(index, turn.policy.message, knowledge)
                if knowledge or not holding:
                    for ready in held.pop(index):
                        yield ready
        if drafts:
            raise EngineError("The engine's stream ended before its answer did")

    async def _cancelled_completion(self, turn: _Turn, early: Knowledge) -> Json:
        choices = [
            turn.reply.withheld(index, turn.policy.message, await turn.case.file(index, early))
            for index in turn.choices
        ]
        usage = await self._cancelled_usage(turn)
        return turn.reply.stamped({"object": "chat.completion", "choices": choices, "usage": usage})

    async def _cancelled_usage(self, turn: _Turn) -> Json:
        return chat.usage(await self.engine.count_prompt(turn.request), completion_tokens=0)


async def _chain(first: Json, rest: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    yield first
    async for chunk in rest:
        yield chunk
