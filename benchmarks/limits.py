"""What input past each limit costs a server that runs under a cap on memory and time, and what input within them does.

    python -m benchmarks.limits

It fails unless each refusal takes under a second and 100 MB. Linux only.
"""

import asyncio
import json
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.fast_server import fast_server
from benchmarks.machine import hardware
from tests.support.chat import request, user
from tests.support.formats import CHAT, MESSAGES, RESPONSES
from tests.support.reviewing import UNSURE
from tests.support.servers import SMALL_MODEL, serving
from tests.support.tiny import tiny_model

MIB, MOST_SECONDS, MOST_MB, POLLS = 2**20, 1, 100, 3000
# Beyond what the server holds once it has started.
CAP_BYTES, CAP_CPU_SECONDS = 2**30, 120


def prose(size: int) -> str:
    return "The mill was built by the monks in 1204. " * (size // 41)


def past_the_limits() -> Iterator[tuple[str, str, Any]]:
    yield "A prompt of 120 KB", CHAT, request(prose(120_000))
    yield "A prompt of 4 MiB", CHAT, request(prose(4 * MIB))
    yield "A prompt of 15 MiB", CHAT, request(prose(15 * MIB))
    yield "4 MiB of Chinese", CHAT, request("磨坊是僧侣建造的。" * (4 * MIB // 27))
    earlier = [*user("Hi"), {"role": "assistant", "content": prose(4 * MIB)}, *user("So?")]
    yield "An earlier answer of 4 MiB", CHAT, request(earlier)
    yield "A logged reply of 4 MiB", "/v1/replies/score", request(response=prose(4 * MIB))
    yield "4 MiB as Responses", RESPONSES, {"model": SMALL_MODEL, "input": prose(4 * MIB)}
    yield "4 MiB as Messages", MESSAGES, {"model": SMALL_MODEL, **request(prose(4 * MIB))}
    yield "4 MiB to count", f"{MESSAGES}/count_tokens", {"model": SMALL_MODEL, "messages": user(prose(4 * MIB))}
    yield "A body of 64 MiB", CHAT, request(prose(64 * MIB))
    yield "80,000 messages", CHAT, request(user("Hi") * 80_000)
    yield "400,000 messages", CHAT, request(user("Hi") * 400_000)
    yield "Four million empty objects", CHAT, request(extra=[{}] * 4_000_000)
    yield "A million levels of nesting", CHAT, b"[" * 1_000_000
    yield "Metadata of 15 MiB", CHAT, request(metadata={"note": prose(15 * MIB)})
    yield "n of a million", CHAT, request(n=10**6)


class Cost(NamedTuple):
    reply: httpx.Response
    seconds: float
    cpu_seconds: float
    mb: float
    slowest_health: float

    def __str__(self) -> str:
        times = f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU"
        return f"{self.reply.status_code} in {times}, {self.mb:.0f} MB; /health within {self.slowest_health:.2f} s"


def cost(server: psutil.Process, http: httpx.Client, resting: int, call: Callable[[], httpx.Response]) -> Cost:
    """The memory is the peak above `resting`, so what an earlier request left in the allocator counts too."""
    status, health = Path(f"/proc/{server.pid}/status"), [0.0]
    status.with_name("clear_refs").write_text("5")  # This resets the peak.
    cpu = cpu_seconds(server)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(call)
        while wait([running], 0.05).not_done:
            health.append(http.get("/health").elapsed.total_seconds())
    peak = 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    reply = running.result()
    return Cost(reply, reply.elapsed.total_seconds(), cpu_seconds(server) - cpu, (peak - resting) / 1e6, max(health))


def cpu_seconds(server: psutil.Process) -> float:
    return float(sum(server.cpu_times()[:2]))


def cap(server: psutil.Process) -> None:
    server.rlimit(resource.RLIMIT_DATA, (server.memory_info().data + CAP_BYTES,) * 2)
    server.rlimit(resource.RLIMIT_CPU, (int(cpu_seconds(server)) + CAP_CPU_SECONDS,) * 2)


def refusals(home: Path) -> list[str]:
    """The names of those that miss the target."""
    missed = []
    with serving("local", SMALL_MODEL, home, context=8192, env={}) as served:
        server, http = psutil.Process(served.process.pid), httpx.Client(base_url=served.url, timeout=60)
        http.post(CHAT, json=request()).raise_for_status()
        cap(server)
        resting = server.memory_info().rss
        for name, path, body in past_the_limits():
            content = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
            found = cost(server, http, resting, partial(http.post, path, content=content))
            print(f"{name}: {found}", flush=True)
            if found.reply.status_code not in (400, 413) or found.seconds > MOST_SECONDS or found.mb > MOST_MB:
                missed.append(name)
    return missed


async def idle_polls(server: psutil.Process, http: httpx.Client) -> str:
    """Each waits for an item of its own."""
    writers = []
    while len(writers) < POLLS:
        for choice in http.post(CHAT, json=request(abstention=UNSURE, n=100)).json()["choices"]:
            writers.append((await asyncio.open_connection(http.base_url.host, http.base_url.port))[1])
            path = f"/v1/reviews/{choice['knowledge']['review_id']}?wait=600"
            writers[-1].write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    await asyncio.sleep(3)
    before = cpu_seconds(server)
    await asyncio.sleep(10)
    share, reply = (cpu_seconds(server) - before) / 10, http.post(CHAT, json=request())
    for writer in writers:
        writer.close()
    return f"{share:.3f} of a core; another request takes {reply.elapsed.total_seconds():.3f} s"


def within_the_limits(folder: Path) -> None:
    home = folder / "home"
    with fast_server(folder / "log", model=tiny_model(folder / "model"), home=home) as (url, server):
        http = httpx.Client(base_url=url, timeout=300)
        http.post(CHAT, json=request(abstention=UNSURE)).raise_for_status()
        cap(server)
        image = user([{"type": "image_url", "image_url": {"url": "A" * 4 * MIB}}])
        hedge = {"mode": "hedge", "min_confidence": 1, "sentences": True}
        calls = {
            "A review with n: 128 and a 4 MiB image": partial(
                http.post, CHAT, json=request(image, n=128, abstention=UNSURE)
            ),
            "A page of those items": partial(http.get, "/v1/reviews?limit=1000"),
            "A question on 400 KB of passages": partial(
                http.post, CHAT, json=request(f"{prose(400_000)}\n\nWho built it?")
            ),
            "A hedge on 40,000 tokens": partial(http.post, CHAT, json=request(max_tokens=40_000, abstention=hedge)),
        }
        for name, call in calls.items():
            print(f"{name}: {cost(server, http, server.memory_info().rss, call)}", flush=True)
        print(f"The database then holds {sum(each.stat().st_size for each in home.glob('knowsvc.db*')) / 1e6:.0f} MB")
        print(f"{POLLS:,} idle long polls: {asyncio.run(idle_polls(server, http))}")


def main() -> None:
    print(f"On {hardware()}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch:
        missed = refusals(Path(scratch, "refusals"))
        within_the_limits(Path(scratch))
    if missed:
        sys.exit(f"Not refused within {MOST_SECONDS} s and {MOST_MB} MB: {', '.join(missed)}")


if __name__ == "__main__":
    main()
