"""A real server in a process of its own, whose engine answers at once. Its tiny model's weights are really swapped."""

import asyncio
import logging
import multiprocessing
import re
from collections.abc import AsyncGenerator, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import uvicorn

from benchmarks.overhead import is_up
from knowsvc.core.service import Service
from knowsvc.engines.base import NextToken, ScoredReply, logprob_entry
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.api.app import create_app
from knowsvc.protocol import Json
from knowsvc.settings import Settings
from tests.support.servers import free_port, wait_until

_TOP = [(f" other{rank}", -1.0 - rank) for rank in range(6)]
_ENTRIES = [logprob_entry(text, -0.5, _TOP) for text in (" It", " is", " in", " old", " Paris", ".")]


class FastEngine(LocalEngine):
    """It writes `max_tokens` tokens in each of `n` choices, after the seconds that the request has in `pause`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.model = replace(self.model.without_states("Its answers are canned."), context_length=None)

    async def check_length(self, request: Json, reply: str | None = None) -> None:
        return

    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        return NextToken([-1.0, -2.0])

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> ScoredReply:
        return ScoredReply([logprob_entry(word, -0.5, _TOP) for word in re.findall(r"\s*\S+", reply)])

    async def complete(self, request: Json) -> Json:
        await asyncio.sleep(request.get("pause", 0))
        entries = _entries(request)
        return {"choices": [_choice(at, "message", entries, "stop") for at in range(request.get("n", 1))]}

    async def stream(self, request: Json) -> AsyncGenerator[Json]:
        for entry in _entries(request):
            yield {"choices": [_choice(0, "delta", [entry], None)]}
            await asyncio.sleep(request.get("pause", 0))
        yield {"choices": [_choice(0, "delta", [], "stop")]}


def _entries(request: Json) -> list[Json]:
    return [_ENTRIES[at % len(_ENTRIES)] for at in range(request.get("max_tokens") or len(_ENTRIES))]


def _choice(index: int, part: str, entries: list[Json], finish: str | None) -> Json:
    content = "".join(entry["token"] for entry in entries)
    return {"index": index, part: {"content": content}, "logprobs": {"content": entries}, "finish_reason": finish}


def _serve(settings: Settings, log: Path) -> None:
    async def serve() -> None:
        service = Service(FastEngine(settings), settings)
        await service.start()
        config = uvicorn.Config(create_app(service), port=settings.port, log_config=None, timeout_graceful_shutdown=5)
        await uvicorn.Server(config).serve()

    logging.basicConfig(filename=log, level=logging.WARNING, force=True)
    asyncio.run(serve())


@contextmanager
def fast_server(log: Path, **options: Any) -> Iterator[tuple[str, psutil.Process]]:
    """Its address and its process. The options are settings."""
    settings = Settings(port=free_port(), auto_calibrate=False, **options)
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(settings, log), daemon=True)
    process.start()
    try:
        url = f"http://127.0.0.1:{settings.port}"
        wait_until(lambda: is_up(url), seconds=300)
        yield url, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.join()
