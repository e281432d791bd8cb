"""What verdicts cost under load. It needs no data, and with --shape no download of a model.

    python -m benchmarks.load [--model MODEL | --shape qwen3-8b] [--in-flight 1 32 128] [-- VLLM_ARGUMENTS]

Stock `vllm serve` and knowsvc run side by side, and take turns over several rounds. With official vLLM installed beside
knowsvc, and a GPU, that is what runs. Otherwise it is the CPU build. `KNOWSVC_` variables reach the server.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import aiohttp

from benchmarks.load.cases import CASES, Ask
from benchmarks.load.driving import Figures, LoadError, drive
from benchmarks.load.shapes import SHAPES, write_model
from benchmarks.machine import hardware
from benchmarks.timing import in_turn, ratio
from tests.support.servers import ON_GPU, SMALL_MODEL, Server, serving

# Each side's `abstention`.
SIDES = {
    "stock": None,
    "off": {"mode": "off"},
    "flag": {"mode": "flag", "check": False},
    "reader": {"mode": "flag"},
    "no-meta": {"mode": "flag", "check": False, "meta": False},
}
# With a size for the cache, neither server measures the free memory while the other is taking it.
_SHARING_A_GPU = ["--gpu-memory-utilization", "0.2", "--kv-cache-memory-bytes", "12G"]
_LOSS = re.compile(r"(?:WARNING|ERROR) .*\[(?:warming|startup|fetching|shared_encoders)\.py:\d+\] (.*)")
_RANDOM_WEIGHTS = ["--load-format", "dummy"]


class Load(NamedTuple):
    case: str
    prompt_tokens: int
    in_flight: int

    def __str__(self) -> str:
        return f"{self.case}, {self.prompt_tokens} tokens in, {self.in_flight} in flight"


class Benchmark:
    def __init__(self, arguments: argparse.Namespace, servers: dict[str, Server]) -> None:
        self._arguments = arguments
        self._servers = servers
        # The latest of each load, over which the next turn's callers start.
        self._latencies: dict[Load, float] = defaultdict(float)
        # By load, round and side.
        self._results: dict[Load, dict[int, dict[str, Figures]]] = defaultdict(lambda: defaultdict(dict))

    def run(self, deadline: float) -> None:
        """Each round goes through every load, so that a run which is out of time has something of each."""
        arguments = self._arguments
        loads = [
            Load(*each) for each in itertools.product(arguments.cases, arguments.prompt_tokens, arguments.in_flight)
        ]
        for number, load in itertools.product(range(arguments.rounds), loads):
            if time.monotonic() > deadline:
                return print("The time is up")
            if not number:
                self._warm_up(load)
            for side in in_turn(arguments.sides, number):
                if figures := self._measure(load, side, arguments.waves):
                    self._results[load][number][side] = figures
                    print(f"Round {number + 1}, {load}, {side}: {_described(figures)}", flush=True)
                    self._save()
        return None

    def summarise(self) -> None:
        print("\nMedians over the rounds, and their range. CPU times are in µs for a token.")
        for load, rounds in self._results.items():
            print(f"\n{load}")
            for side in self._arguments.sides:
                if measured := [sides for sides in rounds.values() if side in sides]:
                    print(f"  {side:8}{_summary(side, measured)}")

    def _warm_up(self, load: Load) -> None:
        """Kernels are compiled when they are first used. The last turn gives the latency at the full load."""
        for side in self._arguments.sides[::-1]:
            self._measure(load._replace(in_flight=min(load.in_flight, 8)), side, waves=1)
        self._measure(load, self._arguments.sides[0], waves=1)

    def _measure(self, load: Load, side: str, waves: int) -> Figures | None:
        server = self._servers["stock" if side == "stock" else "vllm"]
        ask = Ask(server.model, load.prompt_tokens, self._arguments.answer_tokens, SIDES[side])
        try:
            figures = asyncio.run(drive(server, load.case, ask, load.in_flight, waves, self._latencies[load]))
        except (LoadError, aiohttp.ClientError, TimeoutError) as error:
            print(f"{load}, {side} FAILED: {error!r}\n{server.log.read_text()[-1500:]}", flush=True)
            return None
        self._latencies[load] = figures.latency_ms / 1e3
        return figures

    def _save(self) -> None:
        rows = [
            {**load._asdict(), "round": number, "side": side, **asdict(figures)}
            for load, rounds in self._results.items()
            for number, sides in rounds.items()
            for side, figures in sides.items()
        ]
        if out := self._arguments.out:
            saved = {"hardware": hardware(), "arguments": vars(self._arguments), "results": rows}
            (out / "load.json").write_text(json.dumps(saved, indent=1, default=str))


def _described(figures: Figures) -> str:
    cpu = ", ".join(f"{kind} {spent:.0f}" for kind, spent in figures.cpu_us_per_token.items())
    times = f"first byte {figures.first_byte_ms:.0f} ms, whole {figures.latency_ms:.0f} ms"
    return f"{figures.tokens_per_second:,.0f} tokens/s, {times}, {figures.scored:.0%} scored. CPU µs a token: {cpu}"


def _summary(side: str, rounds: list[dict[str, Figures]]) -> str:
    """Ratios are taken round by round."""
    own = [sides[side] for sides in rounds]
    cells = [f"{statistics.median(each.tokens_per_second for each in own):,.0f} tokens/s"]
    if side != "stock" and (both := [sides for sides in rounds if "stock" in sides]):
        rates = ([sides[name].tokens_per_second for sides in both] for name in (side, "stock"))
        cells.append(f"{ratio(*rates)} of stock")
    for kind in ("api", "engine", "encoders"):
        cells.append(f"{kind} {statistics.median(each.cpu_us_per_token.get(kind, 0) for each in own):.0f}")
    cells.append(f"all {statistics.median(sum(each.cpu_us_per_token.values()) for each in own):.0f}")
    rival = "stock" if side == "off" else "off"
    if side != "stock" and (both := [sides for sides in rounds if rival in sides]):
        times = ([sides[name].cpu_us_per_token["api"] for sides in both] for name in (side, rival))
        cells.append(f"api {ratio(*times)} of {rival}")
    return "; ".join(cells)


@contextmanager
def side_by_side(arguments: argparse.Namespace, scratch: Path) -> Iterator[dict[str, Server]]:
    model = write_model(arguments.shape, scratch / "model") if arguments.shape else arguments.model
    given = [*(_SHARING_A_GPU if ON_GPU else []), *(_RANDOM_WEIGHTS if arguments.shape else [])]
    # The test servers have no reader. An empty setting gives the default one.
    settings = {"KNOWSVC_READER": ""} if "reader" in arguments.sides else {}
    settings |= {name: value for name, value in os.environ.items() if name.startswith("KNOWSVC_")}
    options = {
        "context": 2 * (max(arguments.prompt_tokens) + arguments.answer_tokens) + 512,
        "env": settings,
        "vllm_arguments": [*given, *arguments.vllm_arguments],
    }
    engines = sorted({"stock" if side == "stock" else "vllm" for side in arguments.sides})
    with ExitStack() as stack:

        def start(engine: str) -> Server:
            server = stack.enter_context(serving(engine, model, scratch / engine, **options))
            if arguments.out:
                stack.callback(lambda: (arguments.out / f"{engine}.log").write_bytes(server.log.read_bytes()))
            return server

        with ThreadPoolExecutor() as pool:
            servers = dict(zip(engines, pool.map(start, engines), strict=True))
        yield servers


def _print_losses(servers: dict[str, Server]) -> None:
    """A server that lacks its encoders or its worker's numbers goes on serving, and the figures are then of that."""
    if "vllm" in servers:
        for loss in _LOSS.findall(servers["vllm"].log.read_text()):
            print(f"knowsvc warns: {loss}", flush=True)


def main(arguments: argparse.Namespace) -> None:
    began = time.monotonic()
    print(
        f"{arguments.shape or arguments.model}, answers of {arguments.answer_tokens} tokens, on {hardware()}",
        flush=True,
    )
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, side_by_side(arguments, Path(scratch)) as servers:
        print(f"The servers are up after {time.monotonic() - began:.0f} s", flush=True)
        _print_losses(servers)
        benchmark = Benchmark(arguments, servers)
        try:
            benchmark.run(deadline=began + 60 * arguments.minutes)
        finally:
            benchmark.summarise()
            _print_losses(servers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--shape", choices=SHAPES, help="random weights of this shape, in place of a model")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=["stock", "off", "flag", "reader"])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["stream"])
    parser.add_argument("--in-flight", nargs="+", type=int, default=[128, 32, 1] if ON_GPU else [16])
    parser.add_argument("--prompt-tokens", nargs="+", type=int, default=[200], help="about so many, in a passage")
    parser.add_argument("--answer-tokens", type=int, default=128 if ON_GPU else 96)
    parser.add_argument("--waves", type=int, default=3 if ON_GPU else 2, help="requests, for each one in flight")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="after which no further load is begun")
    parser.add_argument("--out", type=Path, help="a folder for the figures as JSON, and for the servers' logs")
    parser.add_argument("vllm_arguments", nargs="*")
    main(parser.parse_args())
