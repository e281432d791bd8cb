"""Tell the application of each resolution, at least once, signed as standardwebhooks.com specifies."""

import asyncio
import json
import logging
import time
from datetime import UTC, datetime

import httpx
import sqlalchemy as sa
from standardwebhooks import Webhook

from knowsvc.common.identity import digest
from knowsvc.protocol import Json
from knowsvc.review import queue
from knowsvc.review.database import Database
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

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self.addresses = {digest(url.get_secret_value()): url.get_secret_value() for url in settings.webhook_urls}
        self._key = settings.webhook_key()

    async def deliver(self) -> None:
        """Send every webhook that is due."""
        while due := await self._database.write(_take_due, list(self.addresses)):
            async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS) as http:
                failures = await asyncio.gather(*(self._send(http, address, item) for address, _, item in due))
            for (address, attempts, item), failure in zip(due, failures, strict=True):
                if failure:
                    outcome = "gave up" if attempts >= _MAX_ATTEMPTS else "it will be sent again"
                    host = httpx.URL(self.addresses[address]).host
                    logger.warning("The webhook for %s to %s failed (%s): %s", item["id"], host, failure, outcome)
                await self._database.write(_record_attempt, item["id"], address, attempts, failed=bool(failure))

    async def _send(self, http: httpx.AsyncClient, address: str, item: Json) -> str | None:
        """Send one webhook. Returns why it failed, if it did."""
        body = json.dumps({"type": "review.resolved", "data": item})
        event_id, now = f"msg_{item['id']}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(self._key).sign(event_id, now, body),
        }
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                http.stream("POST", self.addresses[address], content=body, headers=headers) as response,
            ):
                return None if response.is_success else f"status {response.status_code}"
        except (httpx.HTTPError, TimeoutError) as error:
            return type(error).__name__


def _take_due(connection: sa.Connection, addresses: list[str]) -> list[tuple[str, int, Json]]:
    """Lease the due webhooks by postponing them, so that no other replica sends them and a crash loses none."""
    due = sa.select(outbox).where(outbox.c.due <= time.time(), outbox.c.address.in_(addresses))
    rows = connection.execute(due.order_by(outbox.c.due).limit(_BATCH_SIZE).with_for_update(skip_locked=True)).all()
    later = time.time() + 3 * _TIMEOUT_SECONDS
    for row in rows:
        connection.execute(sa.update(outbox).where(*_delivery_key(row.review_id, row.address)).values(due=later))
    return [(row.address, row.attempts + 1, queue.outcome(connection, row.review_id)) for row in rows]


def _record_attempt(connection: sa.Connection, review_id: str, address: str, attempts: int, *, failed: bool) -> None:
    if failed and attempts < _MAX_ATTEMPTS:
        due = time.time() + min(2 ** (attempts - 1), _MAX_WAIT_SECONDS)
        connection.execute(
            sa.update(outbox).where(*_delivery_key(review_id, address)).values(attempts=attempts, due=due)
        )
    else:
        connection.execute(sa.delete(outbox).where(*_delivery_key(review_id, address)))


def _delivery_key(review_id: str, address: str) -> tuple[sa.ColumnElement[bool], ...]:
    return outbox.c.review_id == review_id, outbox.c.address == address
