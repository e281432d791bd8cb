"""A server's parts, put together: the engine, its releases, the reviews, and the pipeline that uses them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from knowsvc.common.background import repeating
from knowsvc.core.monitor import Monitor
from knowsvc.core.pipeline import Pipeline
from knowsvc.core.startup import check_engine
from knowsvc.engines.base import Engine
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.review.service import ReviewService
from knowsvc.settings import Settings

_FOLLOW_SECONDS = 2


class Service:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine = engine
        self.settings = settings
        self.releases = Releases(Registry(settings.home), engine, settings.drain_seconds)
        self.reviews = ReviewService(settings)
        self.pipeline = Pipeline(engine, self.releases, self.reviews)

    async def start(self) -> None:
        """Check that the engine can give a verdict's signals, load the active release, and say what it is."""
        await check_engine(self.engine)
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
