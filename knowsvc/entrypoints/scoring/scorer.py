"""Score a log's rows many at a time, and give them back in their order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable

from knowsvc.common.client import Client
from knowsvc.entrypoints.scoring.replies import LoggedReply, logged_reply
from knowsvc.entrypoints.scoring.scored_file import RowOutcome
from knowsvc.errors import DataError, KnowsvcError
from knowsvc.evaluation.questions import Columns
from knowsvc.evaluation.questions.records import FileRecord
from knowsvc.evaluation.rows import may_pass
from knowsvc.protocol import Json

# For each request in flight, this many rows may be held behind a slow one.
_AHEAD = 4
_TRIES = 2
_REFUSED = (400, 413)
# Any server that can score at all scores this.
_PLAIN_CHAT = [{"role": "user", "content": "<document>The shop opens at nine.</document>\n\nWhen does the shop open?"}]
_PLAIN_REPLY = LoggedReply("", "It opens at nine.", {"messages": _PLAIN_CHAT})


class LogScorer:
    """A row's own fault becomes its outcome. The server's is raised, so that the next run asks for that row again."""

    def __init__(self, client: Client, columns: Columns, concurrency: int) -> None:
        self._client, self._columns = client, columns
        self._places = asyncio.Semaphore(concurrency)
        self._most_held = _AHEAD * concurrency
        self._has_scored = False

    async def in_order(self, records: Iterable[FileRecord]) -> AsyncGenerator[tuple[FileRecord, RowOutcome]]:
        held: deque[tuple[FileRecord, asyncio.Task[RowOutcome]]] = deque()
        try:
            for record in records:
                held.append((record, asyncio.create_task(self._outcome(record))))
                if len(held) >= self._most_held:
                    record, task = held.popleft()
                    yield record, await task
            while held:
                record, task = held.popleft()
                yield record, await task
        finally:
            for _, task in held:
                task.cancel()
            await asyncio.gather(*(task for _, task in held), return_exceptions=True)

    async def _outcome(self, record: FileRecord) -> RowOutcome:
        try:
            reply = logged_reply(record, self._columns)
        except DataError as error:
            return _failed(str(error))
        async with self._places:
            for _ in range(_TRIES):
                try:
                    return RowOutcome(await self._score(reply))
                except ValueError as error:
                    return _failed(f"{record.place}: the row cannot be sent as JSON ({error})")
                except KnowsvcError as error:
                    cause, is_refused = str(error), error.status in _REFUSED
                # Where this fails too, the fault is not the row's.
                if not (is_refused and self._has_scored):
                    await self._score(_PLAIN_REPLY)
                if is_refused:
                    break
        return _failed(f"{record.place}: {cause}")

    async def _score(self, reply: LoggedReply) -> Json:
        knowledge: Json = (await self._client.score(reply.request, reply.text))["knowledge"]
        if may_pass(knowledge["reason"]):
            raise KnowsvcError(f"The server gave no verdict, with the reason {knowledge['reason']}")
        self._has_scored = True
        return knowledge


def _failed(error: str) -> RowOutcome:
    return RowOutcome(None, " ".join(error.split()))
