"""Plain verdicts and audits reach the database in batches, off the request's path."""

import asyncio
from collections import deque
from collections.abc import Sequence
from itertools import islice

import sqlalchemy as sa

from knowsvc.common import telemetry
from knowsvc.errors import DataError
from knowsvc.review import queue
from knowsvc.review.database import Database, insert
from knowsvc.review.records import Record, new_review_id
from knowsvc.review.tables import reviews, verdicts

INTERVAL_SECONDS = 0.5
_BATCH_SIZE = 1000
# This many verdicts wait in memory while the database is down. Later verdicts are counted, and dropped.
_MAX_WAITING = 50_000


class Recorder:
    """A buffer of verdicts that wait to be written to the database."""

    def __init__(self, database: Database, max_open: int) -> None:
        self._database = database
        self._max_open = max_open
        self._waiting: deque[Record] = deque()
        self._flushing = asyncio.Lock()

    def add(self, record: Record) -> None:
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append(record)
        else:
            telemetry.unrecorded.inc()

    async def flush(self) -> None:
        """When this returns, all that was added before is in the database."""
        async with self._flushing:
            for _ in range(0, len(self._waiting), _BATCH_SIZE):
                batch = list(islice(self._waiting, _BATCH_SIZE))
                await self._write(batch)
                for _ in batch:
                    self._waiting.popleft()

    async def _write(self, batch: list[Record]) -> None:
        """Write a batch. If it is refused, write each record alone, so that a bad one holds up no others."""
        try:
            await self._database.write(write, batch, self._max_open)
        except DataError:
            if len(batch) == 1:
                return telemetry.unrecorded.inc()
            for record in batch:
                await self._write([record])
        return None


def write(connection: sa.Connection, records: Sequence[Record], max_open: int) -> None:
    """Insert the verdicts that are new. A batch may come twice, where the first commit's reply was lost."""
    rows = [record.verdict_row() for record in records]
    statement = insert(connection, verdicts).on_conflict_do_nothing()
    new = set(map(tuple, connection.execute(statement.returning(*verdicts.primary_key), rows)))
    audits = [record for record in records if record.text and (record.completion_id, record.choice) in new]
    for profile in {record.knowledge.profile for record in audits}:
        if (room := max_open - queue.unresolved(connection, profile, "audit")) > 0:
            own = [record for record in audits if record.knowledge.profile == profile]
            connection.execute(sa.insert(reviews), [record.review_row(new_review_id()) for record in own[:room]])
