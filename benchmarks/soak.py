"""Mixed requests on two replicas with a fast engine, through disconnects, swaps and restarts of PostgreSQL.

    python -m benchmarks.soak [--requests 200000] [--api-processes 2]

With --api-processes, one vLLM with so many of them takes the replicas' place, on a tiny model and over SQLite.
It fails unless memory stays flat, no place in flight leaks, no review or decision is lost, and no reply is a 500.
"""

import argparse
import asyncio
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil
import sqlalchemy as sa

from benchmarks.fast_server import fast_server
from benchmarks.machine import hardware
from knowsvc.protocol import Json
from tests.support.chat import request
from tests.support.formats import CHAT, MESSAGES, RESPONSES, body_for
from tests.support.postgres import Postgres, running_postgres
from tests.support.releases import every_kind
from tests.support.servers import NO_ENCODER, serving
from tests.support.tiny import tiny_model

CALLERS, PLACES, SWAPS, RESTARTS, READINGS = 16, 32, 200, 20, 40
# Between the second quarter of the run and the last.
FLAT_MB = 10
REVIEW = {"mode": "review", "min_confidence": 1}
ARTICLE = "Context: " + "The mill was built by the monks in 1204. " * 120
# In tokens. The tiny model has about one for each character.
CONTEXT = 8192


class Served(NamedTuple):
    """The servers' addresses, their processes that answer requests, their log and their database."""

    urls: list[str]
    processes: list[psutil.Process]
    log: Path
    database_url: str
    # Set where it is restarted during the run.
    postgres: Postgres | None = None


class Traffic:
    """What the callers do, and what the servers have promised them."""

    def __init__(self) -> None:
        self.draw = random.Random(0)
        self.replies, self.faults = Counter[int | str](), Counter[str]()
        self.queued, self.decided, self.erased = set[str](), set[str](), set[str]()
        self.recent_items, self.recent_completions = deque[str](maxlen=50), deque[str](maxlen=50)
        # Until this time, a 503 that blames the database is right.
        self.outage_until = 0.0

    async def one(self, http: httpx.AsyncClient) -> None:
        shares = {self.answer: 62, self.other_format: 10, self.review: 8, self.leave: 6, self.bad_input: 3}
        shares |= {self.decide: 4, self.feedback: 3, self.poll: 2, self.read: 1, self.erase: 1}
        await self.draw.choices(list(shares), list(shares.values()))[0](http)

    async def send(self, http: httpx.AsyncClient, method: str, path: str, *allowed: int, **options: Any) -> Any:
        """The reply's JSON, or a stream's last chunk. None where there is neither."""
        began = time.monotonic()
        reply = await http.request(method, path, **options)
        self.replies[reply.status_code] += 1
        is_excused = 503 in allowed and began < self.outage_until and "database_unavailable" in reply.text
        has_failed = not reply.is_success or '"error":{' in reply.text
        if has_failed and not is_excused and reply.status_code not in set(allowed) - {503}:
            self.faults[f"{reply.status_code} {reply.text[-200:]}"] += 1
        if has_failed or not reply.content:
            return None
        return json.loads(_last(reply.text))

    def question(self, **fields: Any) -> Json:
        text = f"{ARTICLE if self.draw.random() < 0.01 else ''}\nWhere is mill {self.draw.randrange(10**9)}?"
        return request(text, max_tokens=6, stream=self.draw.random() < 0.3) | fields

    async def answer(self, http: httpx.AsyncClient) -> None:
        mode = self.draw.choice(["flag", "flag", "flag", "abstain", "hedge", "trim"])
        if reply := await self.send(http, "POST", CHAT, json=self.question(abstention={"mode": mode})):
            self.recent_completions.append(reply["id"])

    async def other_format(self, http: httpx.AsyncClient) -> None:
        path = self.draw.choice([RESPONSES, MESSAGES])
        await self.send(http, "POST", path, json=body_for(path, stream=self.draw.random() < 0.3))

    async def review(self, http: httpx.AsyncClient) -> None:
        body = self.question(abstention=REVIEW, n=self.draw.choice([1, 1, 1, 3]), temperature=1)
        for choice in (await self.send(http, "POST", CHAT, 503, json=body) or {"choices": ()})["choices"]:
            self.queued.add(choice["knowledge"]["review_id"])
            self.recent_items.append(choice["knowledge"]["review_id"])

    async def leave(self, http: httpx.AsyncClient) -> None:
        """Hang up within the body, right after it, or while the engine works."""
        mode = self.draw.choice([{"mode": "flag"}, REVIEW])
        body = json.dumps(self.question(abstention=mode, pause=self.draw.choice([0, 0.01, 30]))).encode()
        _, writer = await asyncio.open_connection(http.base_url.host, http.base_url.port)
        head = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body[: self.draw.choice([10, None, None])])
        await asyncio.sleep(self.draw.choice([0, 0.01, 0.1]))
        writer.transport.abort()
        self.replies["hung up"] += 1

    async def bad_input(self, http: httpx.AsyncClient) -> None:
        body = self.draw.choice(['{"messages": [', "[]", json.dumps(self.question(n=1000)), "[" * 1000])
        await self.send(http, "POST", CHAT, 400, content=body)

    async def decide(self, http: httpx.AsyncClient) -> None:
        if item := await self.send(http, "POST", "/v1/reviews/claim", 503):
            is_correct = self.draw.random() < 0.5 and bool(item["draft"])
            path, decision = f"/v1/reviews/{item['id']}/resolve", {"correct": is_correct}
            if await self.send(http, "POST", path, 404, 503, json=decision):
                self.decided.add(item["id"])

    async def feedback(self, http: httpx.AsyncClient) -> None:
        body = {"completion_id": self.draw.choice(self.recent_completions or ["none"]), "correct": True}
        await self.send(http, "POST", "/v1/feedback", 404, 503, json=body)

    async def poll(self, http: httpx.AsyncClient) -> None:
        await self.send(
            http, "GET", f"/v1/reviews/{self.draw.choice(self.recent_items or ['none'])}?wait=0.2", 404, 503
        )

    async def read(self, http: httpx.AsyncClient) -> None:
        await self.send(
            http, "GET", self.draw.choice(["/v1/reviews?limit=10", "/v1/labels?limit=10", "/v1/queue"]), 503
        )

    async def erase(self, http: httpx.AsyncClient) -> None:
        self.erased.add(review_id := self.draw.choice(self.recent_items or ["none"]))
        await self.send(http, "DELETE", f"/v1/reviews/{review_id}", 404, 503)


def _last(text: str) -> str:
    return "{" + text.rpartition("data: {")[2].partition("\n")[0] if "data: {" in text else text


def client(url: str) -> httpx.AsyncClient:
    # uvicorn closes a connection that is idle for five seconds.
    limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
    return httpx.AsyncClient(base_url=url, timeout=120, verify=False, limits=limits)


@contextmanager
def two_replicas(model: str, home: Path) -> Iterator[Served]:
    with running_postgres() as postgres, ExitStack() as stack:
        log, database_url = home.with_name("log"), postgres.new_database()
        shared = {"model": model, "home": home, "database_url": database_url, "max_in_flight": PLACES}
        servers = dict(stack.enter_context(fast_server(log, **shared, drain_seconds=20)) for _ in range(2))
        with_driver = database_url.replace("postgresql:", "postgresql+psycopg:")
        yield Served(list(servers), list(servers.values()), log, with_driver, postgres)


@contextmanager
def one_vllm(model: str, home: Path, api_processes: int) -> Iterator[Served]:
    settings = NO_ENCODER | {"KNOWSVC_MAX_IN_FLIGHT": str(PLACES)}
    arguments = ["--api-server-count", str(api_processes)]
    with serving("vllm", model, home, context=CONTEXT, env=settings, vllm_arguments=arguments) as server:
        first = psutil.Process(server.process.pid)
        several = [child for child in first.children() if "APIServer" in " ".join(child.cmdline())]
        yield Served([server.url], several or [first], server.log, f"sqlite:///{home / 'knowsvc.db'}")


async def soak(count: int, served: Served, releases: list[str]) -> tuple[Traffic, list[list[float]]]:
    traffic, memory, numbers = Traffic(), list[list[float]](), iter(range(count))
    restarting = asyncio.Lock()

    async def call(url: str, numbers: Iterator[int]) -> None:
        async with client(url) as http:
            for number in numbers:
                if number % (count // READINGS) == 0:
                    memory.append([process.memory_info().rss / 1e6 for process in served.processes])
                    print(f"{number:>7}: {' and '.join(f'{mb:.0f}' for mb in memory[-1])} MB", file=sys.stderr)
                if number % max(count // SWAPS, 100) == 1:
                    await traffic.send(http, "POST", f"/v1/releases/{traffic.draw.choice(releases)}/promote")
                    traffic.replies["promotions"] += 1
                if served.postgres and number % max(count // RESTARTS, 1000) == 500:
                    async with restarting:
                        traffic.outage_until = float("inf")
                        await asyncio.to_thread(served.postgres.stop)
                        await asyncio.to_thread(served.postgres.start)
                        traffic.outage_until = time.monotonic()
                    traffic.replies["restarts"] += 1
                await traffic.one(http)

    await asyncio.gather(*(call(url, numbers) for url in served.urls for _ in range(CALLERS // len(served.urls))))
    return traffic, memory


async def free_places(url: str) -> int:
    slow = request(pause=3, max_tokens=300, ignore_eos=True)
    async with client(url) as http:
        replies = await asyncio.gather(*(http.post(CHAT, json=slow) for _ in range(PLACES + 8)))
    return sum(reply.is_success for reply in replies)


def lost(traffic: Traffic, database_url: str) -> dict[str, int]:
    with sa.create_engine(database_url, poolclass=sa.NullPool).connect() as connection:
        stored = dict(connection.exec_driver_sql("SELECT id, status FROM reviews").fetchall())
        used = "SELECT conversation_id FROM reviews"
        kept = "SELECT id FROM conversations"
        odd = set(connection.exec_driver_sql(kept).scalars()) ^ set(connection.exec_driver_sql(used).scalars())
        return {
            "lost reviews": len(traffic.queued - traffic.erased - stored.keys()),
            "lost decisions": sum(stored.get(each) != "resolved" for each in traffic.decided - traffic.erased),
            "conversations lost or left behind": len(odd),
        }


def main(count: int, api_processes: int | None) -> None:
    print(f"{count:,} requests from {CALLERS} callers, on {hardware()}")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        home = Path(scratch, "home")
        model = tiny_model(Path(scratch, "model"), max_position_embeddings=CONTEXT)
        releases = [release for release, _ in asyncio.run(every_kind(home, model)).values()]
        if api_processes:
            served = stack.enter_context(one_vllm(model, home, api_processes))
        else:
            served = stack.enter_context(two_replicas(model, home))
        began = time.monotonic()
        traffic, memory = asyncio.run(soak(count, served, releases))
        print(f"{time.monotonic() - began:.0f} s; {len(traffic.queued)} reviews; {dict(traffic.replies)}")
        time.sleep(3)
        failures = lost(traffic, served.database_url) | {
            "leaked places": sum(abs(PLACES - asyncio.run(free_places(url))) for url in served.urls),
            "wrong replies": traffic.faults.total(),
            "errors in the log": served.log.read_text().count("Traceback"),
        }
        for number, readings in enumerate(zip(*memory, strict=True), 1):
            quarter = len(readings) // 4
            early, late = (statistics.median(part) for part in (readings[quarter : 2 * quarter], readings[-quarter:]))
            print(f"Process {number}: {early:.1f} MB in the second quarter, and {late:.1f} MB in the last")
            failures[f"growth of process {number}"] = int(late - early > FLAT_MB)
        print(failures, *traffic.faults.most_common(10), sep="\n")
        if any(failures.values()):
            sys.exit(served.log.read_text()[-20_000:] or 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, default=200_000)
    parser.add_argument("--api-processes", type=int)
    arguments = parser.parse_args()
    main(arguments.requests, arguments.api_processes)
