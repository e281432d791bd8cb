"""What the queue costs as its tables grow, and what recording a verdict costs, on each database.

python -m benchmarks.review_store [--verdicts 1000000]
"""

import argparse
import asyncio
import random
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
from knowsvc.protocol import Json
from knowsvc.review import listing, queue, reuse
from knowsvc.review.database import Database
from knowsvc.review.journal import Journal
from knowsvc.review.recorder import Recorder
from knowsvc.review.records import Caller, fingerprint, new_review_id
from knowsvc.review.tables import conversations, reviews, verdicts
from knowsvc.settings import Settings
from tests.support import chat
from tests.support.chat import request
from tests.support.postgres import running_postgres
from tests.support.records import record
from tests.support.servers import SMALL_MODEL

ROUNDS = 100
# Of each twenty items. The last profile is small, so that a query for it must not wade through the others.
PROFILES = ["default"] * 10 + ["support"] * 9 + ["sales"]
ANYONE, LIMITED = Caller(sees_all=True), Caller(sees_all=True, profiles=("support", "sales"))
# A search reads each item's whole request, which here is a question on an article of 3 KB.
ARTICLE = "you can send back any unworn item within 30 days of delivery, under orders in your account. " * 33
Task = Callable[[sa.Connection], object]


def fill(connection: sa.Connection, count: int, signals: dict[str, float]) -> None:
    """Every tenth verdict has an item. The older half of those is decided, and a tenth are audits."""
    sample, start = record(0.3, "review", signals=signals), time.time() - count
    numbers = sa.select(sa.literal_column("0", sa.Integer).label("n")).cte("numbers", recursive=True)
    numbers = numbers.union_all(sa.select(numbers.c.n + 1).where(numbers.c.n < count - 1))
    row = {name: sa.literal(value, verdicts.c[name].type) for name, value in sample.verdict_row().items()}
    row |= {"completion_id": "chatcmpl-" + sa.cast(numbers.c.n, sa.String), "created": numbers.c.n + start}
    row["profile"] = sa.case(dict(enumerate(PROFILES)), value=numbers.c.n // 10 % len(PROFILES))
    row["audited"] = numbers.c.n // 10 // len(PROFILES) % 10 == 0
    connection.execute(sa.insert(verdicts).from_select(list(row), sa.select(*row.values())))

    item = sample.review_row("")
    rows = [item | _own_columns(number, start, decided=number < count // 20) for number in range(count // 10)]
    asked = {"messages": item["messages"], "parts": {}, "words": ARTICLE}
    connection.execute(sa.insert(conversations), [asked | {"id": row["conversation_id"]} for row in rows])
    connection.execute(sa.insert(reviews), rows)


def _own_columns(number: int, start: float, *, decided: bool) -> Json:
    created, is_audit, match = start + 10 * number, number // len(PROFILES) % 10 == 0, fingerprint(number)
    decision = {"correct": False, "answer": "No.", "tool_calls": None, "for_anyone": True, "reviewer": "day"}
    return {
        "id": new_review_id(),
        "completion_id": f"chatcmpl-{10 * number}",
        "conversation_id": match,
        "profile": PROFILES[number % len(PROFILES)],
        "kind": "audit" if is_audit else "review",
        "lane": int(is_audit),
        "created": created,
        "turn": created,
        "status": "resolved" if decided else "open",
        "resolved": created if decided else None,
        "decisions": [decision | {"resolved_at": created}] if decided else None,
        "match_key": match,
        "reuse_key": match if decided else None,
    }


def tasks(count: int) -> dict[str, Task]:
    """Each returns something true only if it found what it looked for."""

    def page(caller: Caller, order: listing.Order = "oldest", **filters: str) -> Task:
        wanted = listing.Filters(**filters)  # type: ignore[arg-type]
        return lambda connection: len(listing.page(connection, caller, wanted, order, 50, "")["data"]) == 50

    def find(connection: sa.Connection, *, known: bool) -> bool:
        number = random.randrange(count // 20) + (0 if known else count)
        return (reuse.find(connection, fingerprint(number), "someone") is not None) == known

    return {
        "listing the queue": page(ANYONE, status="open"),
        "listing a small profile's": page(ANYONE, status="open", profile="sales"),
        "listing a key's two profiles'": page(LIMITED, status="open"),
        "listing the audits": page(ANYONE, status="open", kind="audit"),
        "listing the history": page(ANYONE, "decided"),
        "listing a key's history": page(LIMITED, "decided"),
        "claiming": lambda connection: queue.claim(connection, ANYONE, 3600),
        "claiming in a small profile": lambda connection: queue.claim(connection, ANYONE, 3600, "sales"),
        "claiming in a key's two profiles": lambda connection: queue.claim(connection, LIMITED, 3600),
        "finding an answer to reuse": partial(find, known=True),
        "finding that there is none": partial(find, known=False),
        "counting the queue": lambda connection: queue.summary(connection, ANYONE, None, None, None)["open"],
        "searching in vain": lambda connection: not page(ANYONE, "decided", text="nowhere")(connection),
    }


async def seconds(work: Callable[[], Awaitable[object]]) -> float:
    start = time.perf_counter()
    assert await work()
    return time.perf_counter() - start


async def compare(name: str, small: Database, large: Database, count: int, signals: dict[str, float]) -> None:
    """The two sizes take turns, so that other work on the machine slows both alike."""
    sizes = {small: count // 10, large: count}
    for database, rows in sizes.items():
        await database.check()
        with database._transaction(writes=True) as connection:  # No request's time limit fits this much work.
            fill(connection, rows, signals)
            if database.is_shared:  # Autovacuum would, within a minute.
                connection.exec_driver_sql("ANALYZE")
    for task in tasks(count):
        method = Database.write if task.startswith("claiming") else Database.read
        calls = [partial(method, database, tasks(rows)[task]) for database, rows in sizes.items()]
        pairs = [[await seconds(call) for call in calls] for _ in range(ROUNDS)]
        fewer, more = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name}, {task}: {1000 * fewer:.1f} ms, and {more / fewer:.2f}x with ten times the rows", flush=True)


async def recording(database: Database, home: Path, signals: dict[str, float]) -> float:
    """Seconds for each verdict, the write included, in the costliest case: a batch of one."""
    recorder = Recorder(database, Journal(home), max_open=1)

    async def one() -> bool:
        recorder.add(record(0.9, signals=signals))
        await recorder.flush()
        return True

    return statistics.median([await seconds(one) for _ in range(ROUNDS)])


async def main(count: int) -> None:
    print(f"{count:,} verdicts and {count // 10:,} items against a tenth of that, on {hardware()}")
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
            cost = await recording(large, Path(scratch), signals)
            print(
                f"{name}, recording: {1000 * cost:.2f} ms, {cost / answering:.2%} of a {answering:.2f} s request",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    asyncio.run(main(parser.parse_args().verdicts))
