"""Plain verdicts and audits reach the database in batches, off the request's path. A journal has them meanwhile."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, islice

import sqlalchemy as sa

from knowsvc.common import telemetry
from knowsvc.errors import DataError
from knowsvc.protocol import Json
from knowsvc.review import conversations, queue
from knowsvc.review.database import Database, insert
from knowsvc.review.journal import Journal
from knowsvc.review.records import Record, new_review_id
from knowsvc.review.tables import verdicts

INTERVAL_SECONDS = 0.5
_BATCH_SIZE = 1000
_BATCH_BYTES = 16 * 2**20
# This many verdicts wait in memory while the database is down. Later verdicts are counted, and dropped.
_MAX_WAITING = 50_000
# Past this much text, an audit is left out as it is from a full queue, and its verdict is kept.
_MAX_WAITING_BYTES = 128 * 2**20


class Recorder:
    """A buffer of verdicts that wait to be written to the database."""

    def __init__(self, database: Database, journal: Journal, max_open: int) -> None:
        self._database = database
        self._journal = journal
        self._max_open = max_open
        # Each with the bytes of text that it adds to those before it.
        self._waiting: deque[tuple[Record, int]] = deque()
        self._bytes = 0
        self._conversations = Counter[str]()
        self._flushing = asyncio.Lock()

    def add(self, record: Record) -> None:
        if len(self._waiting) >= _MAX_WAITING:
            return telemetry.unrecorded.inc()
        self._journal.append(record.verdict_row())
        size = 0
        if text := record.text:
            shared, own = text.sizes
            size = own if text.conversation_id in self._conversations else own + shared
            if self._bytes + size > _MAX_WAITING_BYTES:
                record, size = replace(record, text=None), 0
            else:
                self._conversations[text.conversation_id] += 1
        self._bytes += size
        return self._waiting.append((record, size))

    async def flush(self) -> None:
        """When this returns, all that was added before is in the database. What it has no time for goes on waiting."""
        async with self._database.time_limit(), self._flushing:
            self._journal.seal()
            left = len(self._waiting)
            while left:
                totals = accumulate(size for _, size in islice(self._waiting, min(left, _BATCH_SIZE)))
                count = max(1, sum(total <= _BATCH_BYTES for total in totals))
                await self._write([record for record, _ in islice(self._waiting, count)])
                self._forget([self._waiting.popleft() for _ in range(count)])
                left -= count
            self._journal.delete_sealed()
            await self._recover()

    def close(self) -> None:
        self._journal.close()

    async def _recover(self) -> None:
        """Write the verdicts that a stopped server has left. Their audits are lost, as they are to a full queue."""
        for segment in self._journal.abandoned():
            try:
                rows = await asyncio.to_thread(segment.rows)
                for start in range(0, len(rows), _BATCH_SIZE):
                    await self._database.write(_insert_new, rows[start : start + _BATCH_SIZE])
                segment.delete()
            except DataError:
                telemetry.unrecorded.inc(len(rows) - start)
                segment.delete()
            finally:
                segment.release()

    def _forget(self, written: list[tuple[Record, int]]) -> None:
        self._bytes -= sum(size for _, size in written)
        self._conversations -= Counter(record.text.conversation_id for record, _ in written if record.text)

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
    new = _insert_new(connection, [record.verdict_row() for record in records])
    audits = [record for record in records if record.text and (record.completion_id, record.choice) in new]
    for profile in {record.knowledge.profile for record in audits}:
        if (room := max_open - queue.unresolved(connection, profile, "audit")) > 0:
            own = [record for record in audits if record.knowledge.profile == profile]
            conversations.insert_items(connection, [record.review_row(new_review_id()) for record in own[:room]])


def _insert_new(connection: sa.Connection, rows: Sequence[Json]) -> set[tuple[object, ...]]:
    """Returns the keys of the verdicts that were not there yet."""
    statement = insert(connection, verdicts).on_conflict_do_nothing()
    return set(map(tuple, connection.execute(statement.returning(*verdicts.primary_key), rows)))
