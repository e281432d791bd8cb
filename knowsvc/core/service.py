"""A server's parts, put together: the engine, its releases, the reviews, and the pipeline that uses them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress

from knowsvc.chat.request import ChatRequest
from knowsvc.common import telemetry
from knowsvc.common.background import repeating
from knowsvc.common.config import Config, bad_entry
from knowsvc.core.announcing import announce_settings
from knowsvc.core.certificates import CertificateWatch
from knowsvc.core.events import Request
from knowsvc.core.monitor import Monitor
from knowsvc.core.pipeline import Pipeline
from knowsvc.core.prepared import Preparer
from knowsvc.core.startup import check_engine, check_thinking
from knowsvc.core.warming import load_encoders, load_languages
from knowsvc.engines.base import Engine
from knowsvc.engines.encoders import OpenEncoders
from knowsvc.engines.loaded_encoders import LoadedEncoders
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.hedging.phrasing import Phrasings
from knowsvc.protocol import Json, Mode
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.review.records import Caller
from knowsvc.review.service import ReviewService
from knowsvc.settings import Settings

_FOLLOW_SECONDS = 2
_RECOVERY_SECONDS = 10


class Service:
    def __init__(self, engine: Engine, settings: Settings, open_encoders: OpenEncoders = LoadedEncoders) -> None:
        self.engine = engine
        self.settings = settings
        self.config = Config.load(settings)
        _check_phrasings(self.config, settings)
        self.releases = Releases(Registry(settings.home), engine, settings.drain_seconds, self.config.profiles)
        self.reviews = ReviewService(settings, self.config)
        self.pipeline = Pipeline(engine, self.releases, self.reviews, Preparer(engine, settings, open_encoders))
        # From 0 to 1, while a server on this home calibrates the model on the suite.
        self.calibrating: float | None = None
        self._was_ready = True

    def parse(self, body: Json, caller: Caller, mode: Mode | None = None) -> Request:
        """A chat completion's body, under its profile. `mode` replaces the profile's default mode."""
        options = self.config.options(body.get("abstention"), caller.profiles, mode)
        if options.release:
            self.releases.check_visible(options.release, caller.profiles)
        return Request(ChatRequest.parse(body), options, caller)

    async def start(self) -> None:
        """Check that the engine can give a verdict's signals, load the active release, and say how it serves."""
        await check_engine(self.engine)
        await self.reviews.check()
        await self.releases.recover()
        calibration = self.releases.active.calibration
        await load_encoders(self.pipeline.preparer.encoders(calibration), calibration)
        self.releases.announce()
        announce_settings(self.settings, self.config)

    async def start_following(self) -> None:
        """The start of a further API process. The first one has said how they serve, and will give it the release."""
        await check_thinking(self.engine)
        await self.reviews.check()
        await load_languages()

    async def check_ready(self) -> None:
        """Raise the error that says why the server cannot answer, if it can't."""
        is_ready = False
        try:
            await self.engine.check_health()
            self.releases.check_health()
            is_ready = True
        finally:
            self._was_ready = is_ready
            telemetry.ready.set(is_ready)

    async def _check_recovery(self) -> None:
        """The metric must not stay at 0 where nobody asks `/ready` again."""
        if not self._was_ready:
            with suppress(KnowsvcError):
                await self.check_ready()

    @asynccontextmanager
    async def running(self, *, is_first: bool = True) -> AsyncIterator[None]:
        """A server's work between requests. A command that loads the model itself does none of it."""
        jobs = {
            "Following promotions": (self.releases.follow, _FOLLOW_SECONDS),
            "Checking the certificates": (CertificateWatch(self.config, self.releases).check, _FOLLOW_SECONDS),
            "Checking the engine": (self._check_recovery, _RECOVERY_SECONDS),
            "Unloading idle members": (self.releases.members.unload_idle, _FOLLOW_SECONDS),
            "Refreshing the gauges": (Monitor(self.reviews, self.releases).refresh, self.settings.gauge_seconds),
        }
        async with self.reviews.running(), repeating(jobs) if is_first else nullcontext():
            yield


def _check_phrasings(config: Config, settings: Settings) -> None:
    for name, profile in config.profiles.items():
        if phrasing := profile.defaults.get("phrasing"):
            try:
                Phrasings(settings.phrasings)[phrasing]
            except RequestError as error:
                raise bad_entry(settings, ("profiles", name, "phrasing"), str(error).partition(": ")[2]) from None
