"""The bridge between the event loop and the worker's thread."""

import asyncio
import functools
from typing import Any, Self

from knowsvc.engines.local.job import Job, SampledToken
from knowsvc.engines.local.worker import Worker


class JobGroup:
    """The jobs of one request, numbered as they start. Leaving the block cancels those still running."""

    def __init__(self, worker: Worker, **shared: Any) -> None:
        self._worker = worker
        self._shared = shared
        self._jobs: list[Job] = []
        self._loop = asyncio.get_running_loop()
        self._results: asyncio.Queue[tuple[int, SampledToken | Exception]] = asyncio.Queue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for job in self._jobs:
            job.ended = True

    def start(self, tokens: list[int], **fields: Any) -> None:
        report = functools.partial(self._report, len(self._jobs))
        self._jobs.append(Job(list(tokens), report, **self._shared, **fields))
        self._worker.submit(self._jobs[-1])

    def cancel(self, index: int) -> None:
        self._jobs[index].ended = True

    async def next_token(self) -> tuple[int, SampledToken]:
        index, result = await self._results.get()
        if isinstance(result, Exception):
            raise result
        return index, result

    def _report(self, index: int, result: SampledToken | Exception) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._results.put_nowait, (index, result))
