"""The processes of one vLLM server: its API processes, and that of the encoders.

Every API process answers and judges. The first also does what must be done once: it swaps releases, holds a trainer's
members, calibrates, shows the metrics, and keeps the encoders' process running.
"""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import numpy as np

from knowsvc.common import rpc
from knowsvc.common.background import repeating
from knowsvc.core.service import Service
from knowsvc.engines.encoders import Encoders
from knowsvc.engines.shared_encoders import EncoderProcess, SharedEncoders
from knowsvc.evaluation.unattended.pacing import Traffic

# How long the first process may take to notice the others' requests.
_LOOK_SECONDS = 0.05


class Processes:
    """This API process among its server's. Until `begin`, it is the only one."""

    # Serves a request that another process has forwarded. The middleware that forwards sets it.
    serve_forwarded: Callable[..., Awaitable[Any]]

    def __init__(self) -> None:
        self.rank, self.count = 0, 1
        # Each process's requests in flight, and those of them that only wait for a reviewer. It writes its own row.
        self._loads = np.zeros((1, 2), np.int64)

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    async def begin(self, folder: Path, rank: int, count: int) -> None:
        """A further process waits here until the first has started, and so has loaded the active release's weights."""
        self._folder, self.rank, self.count = folder, rank, count
        self.first, self._encoders = rpc.Peer(self._socket(0)), rpc.Peer(folder / "encoders")
        if self.is_first:
            self._keeping_encoders = asyncio.create_task(EncoderProcess(self._encoders.path).keep_running())
        while not (self.is_first or self.first.path.exists()):  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)
        self._loads = np.asarray(
            np.memmap(folder / "loads", np.int64, "w+" if self.is_first else "r+", shape=(count, 2))
        )

    def encoders(self, encoder: str, reader: str | None, device: str) -> Encoders:
        return SharedEncoders(self._encoders, encoder, reader, device)

    def publish_in_flight(self, count: int) -> None:
        self._loads[self.rank, 0] = count

    def in_flight_elsewhere(self) -> int:
        """The other processes' requests, without those that only wait for a reviewer."""
        if self.count == 1:
            return 0
        rows = self._loads.tolist()
        del rows[self.rank]
        return sum(max(in_flight - waiting, 0) for in_flight, waiting in rows)

    @asynccontextmanager
    async def running(self, service: Service, traffic: Traffic) -> AsyncIterator[None]:
        """Answer the other processes. A further one serves the first's release from the block's start."""
        if self.count == 1:
            yield
            return

        async def join(rank: int) -> None:
            await service.releases.add_follower(rpc.Peer(self._socket(rank)))

        methods = {"join": join, "serve": self.serve_forwarded} if self.is_first else service.releases.following()
        answer = functools.partial(rpc.answer, methods)
        async with AsyncExitStack() as stack:
            server = await asyncio.start_unix_server(answer, self._socket(self.rank), backlog=rpc.BACKLOG)
            stack.callback(server.close)
            jobs = {"Sharing the load": (functools.partial(self._publish_waiting, service), _LOOK_SECONDS)}
            if self.is_first:
                jobs["Watching the other processes"] = (functools.partial(self._mirror, traffic), _LOOK_SECONDS)
            else:
                await self.first.call("join", self.rank)
            await stack.enter_async_context(repeating(jobs))
            yield

    async def _publish_waiting(self, service: Service) -> None:
        self._loads[self.rank, 1] = service.reviews.waiting_requests

    async def _mirror(self, traffic: Traffic) -> None:
        """Work that waits for a pause in the traffic must see the other processes' requests too."""
        if self.in_flight_elsewhere():
            with traffic.request():
                while self.in_flight_elsewhere():  # noqa: ASYNC110
                    await asyncio.sleep(_LOOK_SECONDS)

    def _socket(self, rank: int) -> Path:
        return self._folder / f"api-{rank}"
