"""Deleting what is stored when its time is up, by a clock that does not jump.

A machine's clock can be wrong, and nothing brings erased text back. So the database keeps a time of its own. That
follows the servers' clocks where they are close to it. Where they are far ahead, it moves on only by the time that
a server has run, until they have stayed ahead for a day of that. Erasing can then be late, but never early.
"""

import logging
import time
from collections.abc import Callable

import sqlalchemy as sa

from knowsvc.review import conversations
from knowsvc.review.database import Database
from knowsvc.review.tables import clock, labels, reviews, verdicts

logger = logging.getLogger(__name__)

DAY = 86_400
INTERVAL_SECONDS = 600
_CLOSE_SECONDS = 3600
_DOUBTED_SECONDS = DAY
# Batches keep each transaction short, so that the queue never waits long behind one.
_BATCH_SIZE = 2000


class Retention:
    """The job that erases old items and verdicts."""

    def __init__(self, database: Database, days: float) -> None:
        self._database = database
        self._days = days
        self._last_run = time.monotonic()
        self._has_warned = False

    async def apply(self) -> None:
        began = time.monotonic()
        now = await self._database.write(trusted_time, began - self._last_run)
        self._last_run = began
        self._warn_if_behind(now)
        cutoff = now - self._days * DAY
        items = await self._erase_all(erase_items, cutoff)
        unlabelled = await self._erase_all(erase_verdicts, cutoff)
        if items or unlabelled:
            await self._database.truncate_log()
            message = "Erased what is over %g days old: %d decided items with their text, and %d unlabelled verdicts"
            logger.info(message, self._days, items, unlabelled)

    async def _erase_all(self, erase: Callable[[sa.Connection, float], int], cutoff: float) -> int:
        total = 0
        while count := await self._database.write(erase, cutoff):
            total += count
        return total

    def _warn_if_behind(self, now: float) -> None:
        days = (time.time() - now) / DAY
        if days >= 1 and not self._has_warned:
            logger.warning(
                "This machine's clock is %.0f days past the database's last use. In case the clock is wrong, "
                "those days count for retention only once the server has run for 24 hours",
                days,
            )
        self._has_warned = days >= 1


def trusted_time(connection: sa.Connection, ran: float) -> float:
    """Move the database's time on, and return it. `ran` is the seconds since this server last did."""
    now, last = time.time(), connection.execute(sa.select(clock).with_for_update()).one()
    # Another replica may have counted some of those seconds.
    passed = min(ran, max(now - last.seen, 0))
    trusted, doubted = last.trusted + passed, last.doubted + passed
    if now - trusted <= _CLOSE_SECONDS or doubted >= _DOUBTED_SECONDS:
        trusted, doubted = now, 0
    connection.execute(sa.update(clock).values(trusted=trusted, seen=now, doubted=doubted))
    return float(trusted)


def erase_items(connection: sa.Connection, cutoff: float) -> int:
    """Delete a batch of the items that were last decided before then, and return how many. An open one stays."""
    old = sa.select(reviews.c.id).where(reviews.c.resolved < cutoff).order_by(reviews.c.resolved).limit(_BATCH_SIZE)
    # The time is asked again, for an item that was amended while this statement waited for it.
    return conversations.delete_items(connection, reviews.c.id.in_(old) & (reviews.c.resolved < cutoff))


def erase_verdicts(connection: sa.Connection, cutoff: float) -> int:
    """Delete a batch of old verdicts that have no item, and return how many. Labelled ones hold no text, and stay."""
    needed = (
        sa.exists().where(table.c.completion_id == verdicts.c.completion_id, table.c.choice == verdicts.c.choice)
        for table in (labels, reviews)
    )
    old = sa.select(*verdicts.primary_key).where(verdicts.c.created < cutoff, ~sa.or_(*needed)).limit(_BATCH_SIZE)
    return connection.execute(sa.delete(verdicts).where(sa.tuple_(*verdicts.primary_key).in_(old))).rowcount
