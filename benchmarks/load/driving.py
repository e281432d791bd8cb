"""Keep a number of requests in flight, and measure the rate and each process's CPU time."""

import asyncio
import re
import statistics
import time
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import aiohttp
import psutil

from benchmarks.load.cases import CASES, Ask
from tests.support.servers import Server

# The reply is not parsed, or this process would be the ceiling.
_TOKENS = re.compile(rb'"(?:completion|output)_tokens": ?(\d+)')
_CONFIDENCE = re.compile(rb'"knowledge":\{"knows":\w+,"confidence":\d')
_PATIENCE = aiohttp.ClientTimeout(total=600)


class LoadError(Exception):
    """A reply that is no answer."""


class _Reply(NamedTuple):
    began: float
    first_byte: float
    ended: float
    tokens: int
    has_confidence: bool


@dataclass
class Figures:
    tokens_per_second: float
    first_byte_ms: float
    latency_ms: float
    # The share of replies that got a confidence. Those that claim nothing cost less.
    scored: float
    # By the kind of process.
    cpu_us_per_token: dict[str, float]


async def drive(server: Server, case: str, ask: Ask, in_flight: int, waves: int, ramp_seconds: float) -> Figures:
    """The callers start one by one over `ramp_seconds`, so that their answers do not all end in one step."""

    async def caller(number: int) -> list[_Reply]:
        await asyncio.sleep(ramp_seconds * number / in_flight)
        return [await _send(http, case, ask) for _ in range(waves)]

    before = _cpu_seconds(server)
    async with aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(limit=0), timeout=_PATIENCE) as http:
        callers = await asyncio.gather(*map(caller, range(in_flight)))
    spent = _cpu_seconds(server) - before
    replies = [reply for own in callers for reply in own]
    full_from, full_until = max(own[0].began for own in callers), min(own[-1].ended for own in callers)
    steady = [reply for reply in replies if reply.began >= full_from and reply.ended <= full_until] or replies
    latencies = [reply.ended - reply.began for reply in steady]
    tokens = sum(reply.tokens for reply in replies)
    return Figures(
        # By Little's law, from the replies that ran wholly under the full load.
        tokens_per_second=in_flight * sum(reply.tokens for reply in steady) / sum(latencies),
        first_byte_ms=1e3 * statistics.median(reply.first_byte - reply.began for reply in steady),
        latency_ms=1e3 * statistics.median(latencies),
        scored=statistics.fmean(reply.has_confidence for reply in replies),
        cpu_us_per_token={kind: 1e6 * seconds / tokens for kind, seconds in sorted(spent.items())},
    )


async def _send(http: aiohttp.ClientSession, case: str, ask: Ask) -> _Reply:
    path, body = CASES[case](ask)
    began = time.monotonic()
    async with http.post(path, json=body) as response:
        text = await response.content.readany()
        first_byte = time.monotonic()
        text += await response.content.read()
    ended, counts = time.monotonic(), _TOKENS.findall(text)
    is_scoring = case == "score"
    if not response.ok or not (counts or is_scoring) or (ask.is_judged and b'"knowledge"' not in text):
        raise LoadError(f"{path} gave {response.status}: {text[-500:].decode(errors='replace')}")
    tokens = ask.answer_tokens if is_scoring else int(counts[-1])
    return _Reply(began, first_byte, ended, tokens, bool(_CONFIDENCE.search(text)))


def _cpu_seconds(server: Server) -> Counter[str]:
    first, seconds = psutil.Process(server.process.pid), Counter[str]()
    for process in (first, *first.children(recursive=True)):
        if process.status() != psutil.STATUS_ZOMBIE:
            seconds[_kind(process)] += sum(process.cpu_times()[:2])
    return seconds


def _kind(process: psutil.Process) -> str:
    title = " ".join(process.cmdline())
    if "encoder_process" in title:
        return "encoders"
    return "engine" if title.startswith(("VLLM::Engine", "VLLM::Worker", "VLLM::DP")) else "api"
