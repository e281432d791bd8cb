"""Many requests share the weights; a swap has them alone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from knowsvc.errors import ReleaseError


class Leases:
    """A reader-writer lock on the weights. It is first come, first served, so neither requests nor swaps starve."""

    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._held = 0
        self._idle = asyncio.Event()
        self._idle.set()

    @asynccontextmanager
    async def shared(self) -> AsyncIterator[None]:
        async with self._door:
            self._held += 1
            self._idle.clear()
        try:
            yield
        finally:
            self._held -= 1
            if not self._held:
                self._idle.set()

    @asynccontextmanager
    async def alone(self, drain_seconds: float) -> AsyncIterator[None]:
        """New requests wait meanwhile. One that never ends must not hold them up for ever, so the swap gives up."""
        async with self._door:
            try:
                await asyncio.wait_for(self._idle.wait(), drain_seconds)
            except TimeoutError:
                raise ReleaseError(
                    f"{self._held} requests still ran after {drain_seconds:g} s: "
                    "try again, or raise KNOWSVC_DRAIN_SECONDS",
                    code="drain_timeout",
                ) from None
            yield
