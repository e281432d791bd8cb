"""Work that a server repeats in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

from knowsvc.errors import KnowsvcError

logger = logging.getLogger(__name__)

# A job is the work to do, and the seconds to wait after each run.
PeriodicJob = tuple[Callable[[], Awaitable[None]], float]


@asynccontextmanager
async def repeating(jobs: Mapping[str, PeriodicJob]) -> AsyncIterator[None]:
    """Repeat each job while the block runs. A job's name is for the log."""
    tasks = [asyncio.create_task(_repeat(name, *job)) for name, job in jobs.items()]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _repeat(name: str, work: Callable[[], Awaitable[None]], seconds: float) -> None:
    """Run `work` for ever. A failure is logged when it begins, and not each time."""
    failing = False
    while True:
        try:
            await work()
            failing = False
        except Exception as error:
            if not failing:
                unexpected = not isinstance(error, KnowsvcError)
                logger.warning(
                    "%s failed, and will be tried again: %s", name, error.__cause__ or error, exc_info=unexpected
                )
            failing = True
        await asyncio.sleep(seconds)
