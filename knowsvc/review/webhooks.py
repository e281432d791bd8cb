"""Tell the application what becomes of its items, at least once, signed as standardwebhooks.com specifies."""

import asyncio
import json
import logging
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import httpx
import sqlalchemy as sa
from standardwebhooks import Webhook

from knowsvc.common.identity import digest
from knowsvc.common.profiles import Profile
from knowsvc.protocol import Json
from knowsvc.review import items
from knowsvc.review.database import Database
from knowsvc.review.outbox import Subscribers
from knowsvc.review.tables import outbox
from knowsvc.settings import Settings

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_BATCH_SIZE = 20
# The wait doubles from one second up to an hour, so this many attempts span three days.
# The outbox holds that schedule, and not tenacity, because it must outlive a restart and pass between replicas.
_MAX_ATTEMPTS = 84
_MAX_WAIT_SECONDS = 3600


class Webhooks:
    """The sender of the webhooks in the outbox."""

    def __init__(self, database: Database, settings: Settings, profiles: Iterable[Profile]) -> None:
        self._database = database
        self._key = settings.webhook_key()
        urls = {profile.name: [url.get_secret_value() for url in profile.webhook_urls] for profile in profiles}
        self.addresses = {digest(url): url for own in urls.values() for url in own}
        # Loading the certificates for each batch would hold up the event loop.
        self._tls = httpx.create_ssl_context() if self.addresses else None
        by_profile = {name: set(map(digest, own)) for name, own in urls.items()}
        self.subscribers = Subscribers(by_profile, {"review.resolved", *settings.webhook_events})

    async def deliver(self, address: str) -> None:
        """Send every webhook that is due at one address, so that one that hangs holds up no other."""
        while due := await self._database.write(_take_due, address):
            async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS, verify=self._tls or True) as http:
                failures = await asyncio.gather(*(self._send(http, row, item) for row, item in due))
            for (row, _), failure in zip(due, failures, strict=True):
                if failure:
                    outcome = "gave up" if row.attempts + 1 >= _MAX_ATTEMPTS else "it will be sent again"
                    host = httpx.URL(self.addresses[address]).host
                    logger.warning("The webhook for %s to %s failed (%s): %s", row.review_id, host, failure, outcome)
                await self._database.write(_record_attempt, row, failed=bool(failure))

    async def _send(self, http: httpx.AsyncClient, row: Any, item: Json) -> str | None:
        """Send one webhook. Returns why it failed, if it did."""
        body = json.dumps({"type": row.event, "data": item})
        event_id, now = f"msg_{row.review_id}{row.occasion}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(self._key).sign(event_id, now, body),
        }
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                http.stream("POST", self.addresses[row.address], content=body, headers=headers) as response,
            ):
                return None if response.is_success else f"status {response.status_code}"
        except (httpx.HTTPError, TimeoutError) as error:
            return type(error).__name__


def _take_due(connection: sa.Connection, address: str) -> list[tuple[Any, Json]]:
    """Lease the due webhooks by postponing them, so that no other replica sends them and a crash loses none.

    Each carries its item as it is now, so one that comes late never brings back an answer that was amended.
    """
    now = time.time()
    # One that is due later than any wait allows was written by a clock that had jumped ahead.
    is_due = (outbox.c.due <= now) | (outbox.c.due > now + 2 * _MAX_WAIT_SECONDS)
    due = sa.select(outbox).where(is_due, outbox.c.address == address)
    rows = connection.execute(due.order_by(outbox.c.due).limit(_BATCH_SIZE).with_for_update(skip_locked=True)).all()
    for row in rows:
        connection.execute(sa.update(outbox).where(*_delivery_key(row)).values(due=time.time() + 3 * _TIMEOUT_SECONDS))
    return [(row, items.for_application(items.found(connection, items.OUTCOMES, row.review_id))) for row in rows]


def _record_attempt(connection: sa.Connection, row: Any, *, failed: bool) -> None:
    if failed and row.attempts + 1 < _MAX_ATTEMPTS:
        due = time.time() + min(2**row.attempts, _MAX_WAIT_SECONDS)
        connection.execute(sa.update(outbox).where(*_delivery_key(row)).values(attempts=row.attempts + 1, due=due))
    else:
        connection.execute(sa.delete(outbox).where(*_delivery_key(row)))


def _delivery_key(row: Any) -> list[sa.ColumnElement[bool]]:
    return [column == getattr(row, column.name) for column in outbox.primary_key]
