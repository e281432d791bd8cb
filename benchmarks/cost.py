"""What a verdict costs: the same streamed requests with it, over their time with `mode: "off"`.

    python -m benchmarks.cost [--model MODEL] [--engines local vllm] [--prompts short long] [--in-flight 1 16]

A long prompt is a document of 1,500 tokens that the requests in flight share, and then each one's own question. Every
side starts each round with an empty prefix cache. Run it on an idle machine.
"""

import argparse
import asyncio
import functools
import secrets
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx
from pydantic_core import from_json
from transformers import AutoTokenizer

from benchmarks.machine import hardware
from benchmarks.timing import alternate, ratio
from knowsvc.protocol import Json
from knowsvc.releases.registry import Registry
from tests.support.chat import request
from tests.support.servers import ROOT, SMALL_MODEL, Server, environment, serving

ANSWER_TOKENS, DOCUMENT_TOKENS = 64, 1500
TOPICS = "tides volcanoes vaccines rainbows glaciers magnets comets yeast radar sonar coral lasers sleep wind salt ice"


class Timing(NamedTuple):
    total: float
    # The mean over the requests.
    first_token: float


def timed(server: Server, fields: Json, questions: list[str]) -> Timing:
    shared = {"max_tokens": ANSWER_TOKENS, "cache_salt": secrets.token_hex(8), "model": server.model, **fields}
    shared |= {"stream": True, "stream_options": {"include_usage": True}}

    async def ask(http: httpx.AsyncClient, question: str, start: float) -> float:
        first = None
        async with http.stream("POST", "/v1/chat/completions", json=request(question, **shared)) as response:
            async for line in response.raise_for_status().aiter_lines():
                if line.startswith("data: {"):
                    first, last = first or time.perf_counter() - start, line
        if from_json(last[6:])["usage"]["completion_tokens"] != ANSWER_TOKENS:
            raise RuntimeError(f"The answer to {question[-60:]!r} ended early, so the sides would not be comparable")
        return first

    async def run() -> Timing:
        async with httpx.AsyncClient(base_url=server.url, timeout=None) as http:
            start = time.perf_counter()
            firsts = await asyncio.gather(*(ask(http, question, start) for question in questions))
            return Timing(time.perf_counter() - start, statistics.fmean(firsts))

    return asyncio.run(run())


def document(model: str) -> str:
    tokenizer = AutoTokenizer.from_pretrained(model)
    text = " ".join(f"Station {number} recorded {number * 7 % 31} days of rain." for number in range(DOCUMENT_TOKENS))
    return tokenizer.decode(tokenizer.encode(text, add_special_tokens=False, verbose=False)[:DOCUMENT_TOKENS]) + "\n\n"


def trained_release(home: Path, model: str) -> str:
    """A meta adapter, which the first run trains on the starter set."""
    if not Registry(home).manifests():
        command = ["-m", "trainer", "esma", "starter", "--model", model, "--max-tokens", "12", "--out", home / "run"]
        subprocess.run([sys.executable, *command], env=environment(home), check=True, cwd=ROOT, stdout=sys.stderr)
    return Registry(home).manifests()[0].id


def report(title: str, timings: dict[str, list[Timing]], tokens: int) -> None:
    totals, firsts = ({side: [each[at] for each in own] for side, own in timings.items()} for at in (0, 1))
    print(f"\n{title}")
    for side, own in totals.items():
        rival = f"{side.partition(' ')[0]} off"
        line = f"  {side:14} {tokens / statistics.median(own):7.1f} tokens/s"
        if side != rival:
            line += f"; time {ratio(own, totals[rival])}, first token {ratio(firsts[side], firsts[rival])}"
        print(line, flush=True)


def main(arguments: argparse.Namespace) -> None:
    model, sides = arguments.model, {}
    print(f"{model}, {ANSWER_TOKENS}-token answers, {arguments.rounds} rounds, on {hardware()}")
    home = ROOT / "runs/cost" / Path(model).name
    kinds = {"off": {"mode": "off"}, "flag": {"samples": arguments.samples}}
    kinds |= {"no meta": {"meta": False}, "checked": {"check": True}}
    if arguments.trained:
        kinds["trained"] = {"release": trained_release(home, model)}
    with ExitStack() as stack:
        for engine in arguments.engines:
            server = stack.enter_context(serving(engine, model, home, context=2048, env={}))
            sides |= {f"{engine} {kind}": (server, {"abstention": options}) for kind, options in kinds.items()}
        for server, fields in sides.values():
            server.http("POST", "/v1/chat/completions", json=request(max_tokens=4, **fields)).raise_for_status()

        for prompt in arguments.prompts:
            opening = document(model) if prompt == "long" else ""
            for in_flight in arguments.in_flight:
                topics = (TOPICS.split() * in_flight)[:in_flight]
                questions = [f"{opening}Write a long and detailed essay on {topic}." for topic in topics]
                # The check pass is what one caller waits for, and the meta pass is what a full batch pays for.
                wanted = (name for name in sides if not name.endswith("checked" if in_flight > 1 else "no meta"))
                runs = {name: functools.partial(timed, *sides[name], questions) for name in wanted}
                report(
                    f"{prompt} prompts, {in_flight} in flight",
                    alternate(runs, arguments.rounds),
                    in_flight * ANSWER_TOKENS,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--engines", nargs="+", choices=["local", "vllm"], default=["local", "vllm"])
    parser.add_argument("--prompts", nargs="+", choices=["short", "long"], default=["short", "long"])
    parser.add_argument("--in-flight", nargs="+", type=int, default=[1, 16])
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--trained", action="store_true", help="time a release with a meta adapter too")
    parser.add_argument("--samples", type=int, default=0, help="extra samples on the `flag` side")
    main(parser.parse_args())
