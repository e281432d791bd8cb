"""Keep background requests out of the way of live ones, on an engine that cannot put them last by itself."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

_T = TypeVar("_T")
# A server that has had no pause for this long is taken to have none.
_PATIENCE_SECONDS = 30


class Traffic:
    """The live requests that a server has in flight."""

    def __init__(self) -> None:
        self._count = 0
        self.quiet, self.busy = asyncio.Event(), asyncio.Event()
        self.quiet.set()

    @contextmanager
    def request(self) -> Iterator[None]:
        self._count += 1
        self.quiet.clear()
        self.busy.set()
        try:
            yield
        finally:
            self._count -= 1
            if not self._count:
                self.busy.clear()
                self.quiet.set()


class Pace:
    """A gate that runs work in the traffic's pauses, and breaks it off when a live request comes.

    Where the pauses are too few, one piece of work runs beside the traffic, for at most `share` of the time.
    """

    def __init__(self, traffic: Traffic, share: float, patience: float = _PATIENCE_SECONDS) -> None:
        self._traffic, self._share = traffic, share
        self._patience = patience if share else math.inf
        self._due = time.monotonic() + self._patience
        self._turn = asyncio.Lock()

    async def run(self, work: Callable[[], Awaitable[_T]]) -> _T:
        """`work` may be called again, where it was broken off."""
        while True:
            async with self._turn:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._traffic.quiet.wait(), min(self._due - time.monotonic(), 3600))
                if time.monotonic() >= self._due:
                    return await self._beside_traffic(work)
            if self._traffic.quiet.is_set() and (done := await self._until_busy(work)):
                self._due = time.monotonic() + self._patience
                return done.result()

    async def _beside_traffic(self, work: Callable[[], Awaitable[_T]]) -> _T:
        began = time.monotonic()
        try:
            return await work()
        finally:
            self._due = began + (time.monotonic() - began) / self._share

    async def _until_busy(self, work: Callable[[], Awaitable[_T]]) -> asyncio.Future[_T] | None:
        working = asyncio.ensure_future(work())
        busy = asyncio.ensure_future(self._traffic.busy.wait())
        try:
            await asyncio.wait([working, busy], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            busy.cancel()
            await asyncio.wait([working, busy])
        return None if working.cancelled() else working
