"""Requests that wait for an item's decision. One query a second watches for all of them."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

import sqlalchemy as sa

from knowsvc.common import telemetry
from knowsvc.errors import RequestError
from knowsvc.protocol import Json
from knowsvc.review import items
from knowsvc.review.database import Database
from knowsvc.review.records import Caller
from knowsvc.review.tables import reviews

_MAX_WAITING = 10_000


class LongPolls:
    """The long polls of one replica, by the item that each waits for."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, set[asyncio.Event]] = {}
        self._count = 0
        self._stopping = False

    async def wait_for(self, review_id: str, caller: Caller, seconds: float) -> Json:
        """The item, as soon as it is resolved or the time is up."""
        if seconds and self._count >= _MAX_WAITING:
            telemetry.over_limit.labels("in_flight").inc()
            message = f"The server has {self._count} long polls, which is its limit. Ask without wait, or use a webhook"
            raise RequestError(message, param="wait", code="too_many_requests", status=429)
        deadline, changed = time.monotonic() + seconds, asyncio.Event()
        waiters = self._waiting.setdefault(review_id, set())
        waiters.add(changed)
        self._count += 1
        try:
            while True:
                item = await self._database.read(items.get, review_id, caller)
                if item["status"] == "resolved" or self._stopping or (left := deadline - time.monotonic()) <= 0:
                    return item
                del item  # A reviewer's view of it may be large.
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await changed.wait()
                changed.clear()
        finally:
            self._count -= 1
            waiters.remove(changed)
            if not waiters:
                del self._waiting[review_id]

    async def look_for_changes(self) -> None:
        """Wake the polls whose item was erased, or was decided on another replica."""
        if watched := set(self._waiting):
            self.wake(watched - await self._database.read(_unresolved, watched))

    def wake(self, review_ids: Iterable[str]) -> None:
        for review_id in review_ids:
            for event in self._waiting.get(review_id, ()):
                event.set()

    def stop(self) -> None:
        """Let every poll answer now, since the server is about to stop."""
        self._stopping = True
        self.wake(self._waiting)


def _unresolved(connection: sa.Connection, among: set[str]) -> set[str]:
    # With the status in the condition, the database might read the whole queue by its index.
    found = connection.execute(sa.select(*reviews.c["id", "status"]).where(reviews.c.id.in_(among)))
    return {review_id for review_id, status in found if status != "resolved"}
