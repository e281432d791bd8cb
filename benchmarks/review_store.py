"""What the queue costs as its tables grow, and what recording a verdict costs, on each database.

python -m benchmarks.review_store [--verdicts 1000000]
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from benchmarks.machine import hardware
from knowsvc.core.service import Service
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.review import queue
from knowsvc.review.database import Database
from knowsvc.review.recorder import Recorder
from knowsvc.review.records import new_review_id
from knowsvc.review.tables import reviews, verdicts
from knowsvc.settings import Settings
from tests.support import chat
from tests.support.chat import request
from tests.support.postgres import running_postgres
from tests.support.records import record
from tests.support.servers import SMALL_MODEL

ROUNDS = 200
CHUNK = 10_000


def fill(connection: sa.Connection, signals: dict[str, float]) -> None:
    """Every tenth verdict is an open item."""
    records = [record(0.3, None if number % 10 else "review", signals=signals) for number in range(CHUNK)]
    connection.execute(sa.insert(verdicts), [each.verdict_row() for each in records])
    connection.execute(sa.insert(reviews), [each.review_row(new_review_id()) for each in records if each.text])


async def seconds(work: Callable[[], Awaitable[object]]) -> float:
    start = time.perf_counter()
    await work()
    return time.perf_counter() - start


async def compare(name: str, small: Database, large: Database, count: int, signals: dict[str, float]) -> None:
    for database, rows in ((small, count // 10), (large, count)):
        for _ in range(rows // CHUNK):
            await database.write(fill, signals)
        if database.is_shared:  # Autovacuum would, within a minute.
            await database.write(lambda connection: connection.exec_driver_sql("ANALYZE"))
    for task, arguments in ((queue.claim, (300,)), (queue.page, ("open", 50, ""))):
        calls = [partial(database.write, task, *arguments) for database in (small, large)]
        pairs = [[await seconds(call) for call in calls] for _ in range(ROUNDS)]
        fewer, more = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name}, {task.__name__}: {1000 * fewer:.1f} ms, and {more / fewer:.2f}x with ten times the rows")


async def recording(database: Database, signals: dict[str, float]) -> float:
    """Seconds for each verdict, the write included, in the costliest case: a batch of one."""
    recorder = Recorder(database, max_open=1)

    async def one() -> None:
        recorder.add(record(0.9, signals=signals))
        await recorder.flush()

    return statistics.median([await seconds(one) for _ in range(ROUNDS)])


async def main(count: int) -> None:
    print(f"{count:,} verdicts and {count // 10:,} open items against a tenth of that, on {hardware()}")
    with tempfile.TemporaryDirectory() as scratch, running_postgres(fsync="on") as postgres:
        settings = Settings(model=SMALL_MODEL, home=Path(scratch))
        with closing(LocalEngine(settings)) as engine:
            service, body = Service(engine, settings), request(max_tokens=32)
            signals = (await chat.complete(service, body))["choices"][0]["knowledge"]["signals"]
            answering = statistics.median([await seconds(lambda: chat.complete(service, body)) for _ in range(5)])
        urls = {
            "SQLite": [f"sqlite:///{scratch}/{size}.db" for size in ("small", "large")],
            "PostgreSQL": [postgres.new_database(), postgres.new_database()],
        }
        for name, pair in urls.items():
            small, large = (Database(Settings(database_url=url)) for url in pair)
            await compare(name, small, large, count, signals)
            cost = await recording(large, signals)
            print(
                f"{name}, recording: {1000 * cost:.2f} ms, {cost / answering:.2%} of a {answering:.2f} s request",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    asyncio.run(main(parser.parse_args().verdicts))
