"""The server's own work, on an engine that answers at once.

    python -m benchmarks.overhead [--rounds 5]

Real HTTP, keys, signals, calibration and recording. The figures are from the server's CPU time, so that the load
generator does not limit them: they are what one core could do.
"""

import argparse
import asyncio
import functools
import multiprocessing
import tempfile
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import uvicorn

from benchmarks.machine import hardware
from benchmarks.timing import alternate, spread
from knowsvc.core.service import Service
from knowsvc.engines.base import Engine, NextToken, logprob_entry
from knowsvc.engines.describe import describe
from knowsvc.engines.hub import load_tokenizer
from knowsvc.entrypoints.api.app import create_app
from knowsvc.protocol import Json
from knowsvc.settings import Settings
from tests.support.chat import request
from tests.support.servers import SMALL_MODEL, free_port, wait_until

TOKENS, REQUESTS, IN_FLIGHT = 64, 200, 16


class AtOnce(Engine):
    def __init__(self) -> None:
        self.model = describe(SMALL_MODEL, load_tokenizer(SMALL_MODEL), names=("m",), quantization=None, dtype=None)
        top = [(f" other{rank}", -1.0 - rank) for rank in range(6)]
        self._entries = [logprob_entry(f" word{number}", -0.5, top) for number in range(2 * TOKENS)]

    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        return NextToken([-1.0, -2.0])

    async def complete(self, request: Json) -> Json:
        return {"choices": [self._choice(request, "message", self._entries[: request["max_tokens"]], "length")]}

    async def stream(self, request: Json) -> AsyncGenerator[Json]:
        for number, entry in enumerate(self._entries[: request["max_tokens"]], 1):
            yield {
                "choices": [
                    self._choice(request, "delta", [entry], "length" if number == request["max_tokens"] else None)
                ]
            }

    def _choice(self, request: Json, part: str, entries: list[Json], finish: str | None) -> Json:
        logprobs = {"content": entries} if request.get("logprobs") else None
        content = "".join(entry["token"] for entry in entries)
        return {"index": 0, part: {"content": content}, "logprobs": logprobs, "finish_reason": finish}


def serve(port: int, home: str) -> None:
    service = Service(AtOnce(), Settings(home=Path(home), api_keys="key"))
    uvicorn.run(create_app(service), port=port, log_level="warning")


def cost(server: psutil.Process, url: str, body: Json) -> float:
    """The server's CPU seconds for each request."""

    async def load() -> None:
        async def caller() -> None:
            for _ in waiting:
                (await http.post("/v1/chat/completions", json=body)).raise_for_status()

        waiting = iter(range(REQUESTS))
        async with httpx.AsyncClient(base_url=url, headers={"authorization": "Bearer key"}) as http:
            await asyncio.gather(*(caller() for _ in range(IN_FLIGHT)))

    before = sum(server.cpu_times()[:2])
    asyncio.run(load())
    return (sum(server.cpu_times()[:2]) - before) / REQUESTS


def is_up(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health").is_success
    return False


def main(rounds: int) -> None:
    print(f"{TOKENS}-token answers, {IN_FLIGHT} in flight, on {hardware()}")
    with tempfile.TemporaryDirectory() as home:
        port = free_port()
        url, process = f"http://127.0.0.1:{port}", multiprocessing.Process(target=serve, args=(port, home), daemon=True)
        process.start()
        wait_until(lambda: is_up(url), seconds=300)
        shapes = {"whole": {}, "short": {"stream": True}, "long": {"stream": True, "max_tokens": 2 * TOKENS}}
        sides = {
            f"{mode} {name}": functools.partial(
                cost,
                psutil.Process(process.pid),
                url,
                request(abstention={"mode": mode}, **{"max_tokens": TOKENS} | shape),
            )
            for mode in ("off", "flag")
            for name, shape in shapes.items()
        }
        costs = alternate(sides, rounds)
        process.terminate()
        process.join()
    for mode in ("off", "flag"):
        chunks = [(b - a) / TOKENS * 1e6 for a, b in zip(costs[f"{mode} short"], costs[f"{mode} long"], strict=True)]
        rates = spread([1 / each for each in costs[f"{mode} whole"]], "", 0)
        print(f"{mode}: {rates} requests a second; {spread(chunks, ' µs', 0)} for each streamed chunk")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    main(parser.parse_args().rounds)
