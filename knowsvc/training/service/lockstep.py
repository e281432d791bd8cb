"""Ask a group of questions so that the engine's batches, and with them its rounding, are the same every time.

The last bits of an answer's numbers depend on what else is in its steps, and so on when each request arrives. Here the
engine gets nothing until every question of the group waits for it, and then gets all of their jobs in a fixed order.
Passes that run side by side call the engine in one turn of the event loop, so both are open before either has its jobs.
"""

import asyncio
from collections.abc import Collection, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from knowsvc.common.threads import SHORT
from knowsvc.engines.base import NextToken, ScoredReply
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.engines.local.job import Job
from knowsvc.engines.local.job_group import JobGroup
from knowsvc.engines.local.worker import Worker
from knowsvc.errors import PromptTooLongError
from knowsvc.evaluation.asking.runner import together
from knowsvc.protocol import Json

_T = TypeVar("_T")


@dataclass(eq=False)
class _Call:
    """One call of the engine. It stands in for the worker, and holds the jobs that it is given."""

    group: "_Lockstep"
    # Timing decides whether it is there for the next batch, so it waits for a later one.
    goes_last: bool
    held: list[Job] = field(default_factory=list)

    def submit(self, *jobs: Job) -> None:
        self.held += jobs
        self.group.check_soon()


class _Lockstep:
    """A group's unfinished questions, each with the calls that it has open."""

    def __init__(self, worker: Worker, count: int) -> None:
        self._worker = worker
        self.calls: dict[int, list[_Call]] = {place: [] for place in range(count)}
        self._changed = asyncio.Event()

    def check_soon(self) -> None:
        self._changed.set()

    async def run(self, place: int, work: Coroutine[Any, Any, _T]) -> _T:
        _asking.set((self, place))
        result = await work
        del self.calls[place]
        self.check_soon()
        return result

    async def feed_engine(self) -> None:
        while self.calls:
            if all(calls and all(call.held for call in calls) for calls in self.calls.values()):
                self._release()
            await self._changed.wait()
            self._changed.clear()

    def _release(self) -> None:
        waiting = [call for calls in self.calls.values() for call in calls]
        chosen = [call for call in waiting if not call.goes_last] or waiting
        jobs: list[Job] = []
        for calls in self.calls.values():
            own = [job for call in calls if call in chosen for job in call.held]
            jobs += sorted(own, key=lambda job: job.tokens)
        for call in chosen:
            call.held = []
        # This empties the cache, which would otherwise lend the batch prefixes from whatever ran before it.
        self._worker.between_steps(lambda: None)
        self._worker.submit(*jobs)


_asking: ContextVar[tuple[_Lockstep, int] | None] = ContextVar("asking", default=None)
_calling: ContextVar[_Call | None] = ContextVar("calling", default=None)


class LockstepEngine(LocalEngine):
    """The local engine, for a trainer that has it to itself."""

    async def in_lockstep(self, work: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
        """The results in order. No piece of the work may wait for another, and nothing else may use the engine."""
        pieces = list(work)
        group = _Lockstep(self.worker, len(pieces))
        running: list[Coroutine[Any, Any, Any]] = [group.run(place, piece) for place, piece in enumerate(pieces)]
        results: list[Any] = await together([*running, group.feed_engine()])
        return results[:-1]

    async def complete(self, request: Json) -> Json:
        with _call():
            return await super().complete(request)

    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        with _call():
            return await super().score_next(request, groups)

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> ScoredReply:
        # A reply that was longer than `SHORT` with its markup comes late, by way of a thread.
        with _call(goes_last=len(reply) > SHORT // 2):
            return await super().score_reply(request, reply, top_logprobs)

    def _job_group(self, namespace: object) -> JobGroup:
        worker = cast(Worker, _calling.get() or self.worker)
        return JobGroup(worker, namespace=namespace, adapter=self.adapter, training=self._training)


@contextmanager
def _call(*, goes_last: bool = False) -> Iterator[None]:
    """Outside a group, the call's jobs go straight to the worker."""
    asking = _asking.get()
    if asking is None:
        yield
        return
    group, place = asking
    call, calls = _Call(group, goes_last), group.calls[place]
    calls.append(call)
    token = _calling.set(call)
    try:
        yield
    except PromptTooLongError:
        # The question's other calls may now be cancelled at any moment.
        for other in calls:
            other.goes_last = True
        raise
    finally:
        _calling.reset(token)
        calls.remove(call)
        group.check_soon()
