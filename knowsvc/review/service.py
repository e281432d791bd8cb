"""The review side of a running server: the database, and the work that goes on behind the requests."""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import TypeVar

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from knowsvc.common.background import PeriodicJob, repeating
from knowsvc.common.config import Config
from knowsvc.errors import KnowsvcError, NotFoundError, UnavailableError
from knowsvc.protocol import Json
from knowsvc.review import decisions, recorder, retention
from knowsvc.review.database import Database
from knowsvc.review.decisions import Decision
from knowsvc.review.journal import Journal
from knowsvc.review.long_polls import LongPolls
from knowsvc.review.records import Caller
from knowsvc.review.webhooks import Webhooks
from knowsvc.settings import Settings

logger = logging.getLogger(__name__)
_T = TypeVar("_T")

# How often a replica looks for what the others have done.
_POLL_SECONDS = 1


class ReviewService:
    """The owner of a server's database, verdict recorder and webhooks.

    It records nothing until it is `running`, so a command that loads the model itself leaves no trace.
    """

    def __init__(self, settings: Settings, config: Config | None = None) -> None:
        self.settings = settings
        self.config = config or Config.load(settings)
        self.database = Database(settings)
        self.recorder = recorder.Recorder(self.database, Journal(settings.home), settings.max_open_reviews)
        self.is_running = False
        self._webhooks = Webhooks(self.database, settings, self.config.profiles.values())
        self.subscribers = self._webhooks.subscribers
        self.long_polls = LongPolls(self.database)
        # The requests for the model that wait for the database. They hold no place in flight meanwhile.
        self.waiting_requests = 0

    async def check(self) -> None:
        """Check the database at startup. One that is down may come back, but one that is too new stops the server."""
        try:
            await self.database.check(long=True)
        except UnavailableError as error:
            logger.warning("%s (%s). Until it is back, mode 'review' gets a 503", error, error.__cause__)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        jobs: dict[str, PeriodicJob] = {"Recording verdicts": (self.recorder.flush, recorder.INTERVAL_SECONDS)}
        jobs["Watching for decisions"] = self.long_polls.look_for_changes, _POLL_SECONDS
        for number, address in enumerate(self._webhooks.addresses, 1):
            jobs[f"Sending webhooks to address {number}"] = partial(self._webhooks.deliver, address), _POLL_SECONDS
        if self.settings.retention_days:
            erasing = retention.Retention(self.database, self.settings.retention_days)
            jobs["Deleting old text"] = erasing.apply, retention.INTERVAL_SECONDS
        self.is_running = True
        try:
            async with repeating(jobs):
                yield
        finally:
            self.is_running = False
            with suppress(KnowsvcError):
                await self.recorder.flush()
            self.recorder.close()
            self.database.close()

    async def once_recorded(self, work: Callable[[], Awaitable[_T]]) -> _T:
        """Run `work` on a verdict that may still be waiting for its batch, here or on another replica."""
        await self.recorder.flush()

        @retry(
            retry=retry_if_exception_type(NotFoundError),
            wait=wait_fixed(recorder.INTERVAL_SECONDS),
            stop=stop_after_attempt(4 if self.database.is_shared else 1),
            reraise=True,
        )
        async def attempt() -> _T:
            return await work()

        return await attempt()

    async def decide(self, review_id: str, caller: Caller, decision: Decision, *, amends: bool = False) -> Json:
        work = decisions.amend if amends else decisions.resolve
        item = await self.database.write(work, review_id, caller, decision, self.subscribers)
        self.long_polls.wake([review_id, *item["answered_together"]])
        return item

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """A block in which a request waits for the database. One that hangs then keeps no other request out."""
        self.waiting_requests += 1
        try:
            yield
        finally:
            self.waiting_requests -= 1

    def check_waiting(self) -> None:
        if self.waiting_requests >= self.settings.max_in_flight:
            message = f"The database is behind, and {self.waiting_requests} requests already wait for it"
            raise UnavailableError(message, code="database_unavailable")

    def live_since(self, days: float) -> float:
        """When the live figures' window starts. It never exceeds the retention, as the weights need every verdict."""
        return time.time() - retention.DAY * min(days, self.settings.retention_days or days)
