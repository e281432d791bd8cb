"""Whether a server's memory stays flat under many requests, all different, in every mode.

    python -m benchmarks.memory [--requests 10000] [--engines local vllm] [--model MODEL]

By default the model is a tiny one: what could grow is knowsvc's own. vLLM's figure is of all its processes.
"""

import argparse
import asyncio
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from benchmarks.cost import TOPICS, timed
from benchmarks.machine import hardware
from knowsvc.training.model.memory import skeleton
from tests.support.chat import request
from tests.support.servers import Server, serving
from tests.support.tiny import tiny_model

IN_FLIGHT, READINGS = 16, 10
OPTIONS = ({"mode": "flag"}, {"mode": "off"}, {"mode": "abstain"}, {"mode": "hedge", "sentences": True})


async def load(server: Server, count: int, draw: random.Random) -> None:
    async def caller() -> None:
        for _ in waiting:
            fields = {
                "abstention": draw.choice(OPTIONS),
                "stream": draw.random() < 0.5,
                "max_tokens": draw.randint(1, 4),
            }
            body = request(f"What is {draw.getrandbits(draw.randint(8, 64))}?", **fields)
            (await http.post("/v1/chat/completions", json=body)).raise_for_status()

    waiting = iter(range(count))
    async with httpx.AsyncClient(base_url=server.url, timeout=None) as http:
        await asyncio.gather(*(caller() for _ in range(IN_FLIGHT)))


def resident(server: Server) -> float:
    process = psutil.Process(server.process.pid)
    return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6


def peak(model: str) -> str:
    """Of the local engine, under 16 answers of 64 tokens at once."""
    with tempfile.TemporaryDirectory() as home, serving("local", model, Path(home), env={}) as server:
        most, questions = 0.0, [f"Write a long and detailed essay on {topic}." for topic in TOPICS.split()]
        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(timed, server, {}, questions)
            while not asking.done():
                most = max(most, resident(server))
                time.sleep(0.05)
        asking.result()
    return f"{most:.0f} MB at the peak, {most - 4e-6 * skeleton(model).num_parameters():.0f} above its float32 weights"


def main(arguments: argparse.Namespace) -> None:
    if arguments.peak:
        print(peak(arguments.peak))
        return
    print(f"Resident MB after each tenth of {arguments.requests:,} requests, on {hardware()}")
    for engine in arguments.engines:
        with tempfile.TemporaryDirectory() as scratch:
            model, draw = arguments.model or tiny_model(Path(scratch, "model")), random.Random(0)
            with serving(engine, model, Path(scratch, "home"), env={"KNOWSVC_AUDIT_RATE": "0.02"}) as server:
                readings = []
                for _ in range(READINGS):
                    asyncio.run(load(server, arguments.requests // READINGS, draw))
                    readings.append(resident(server))
        print(
            f"{engine}: {' '.join(f'{each:.0f}' for each in readings)}; {readings[-1] / readings[0]:.3f}x", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--engines", nargs="+", default=["local", "vllm"])
    parser.add_argument("--model")
    parser.add_argument("--peak", metavar="MODEL", help="instead, the local engine's peak with this model")
    main(parser.parse_args())
