"""What a verdict costs: the same requests with it and with `mode: "off"`, in turn, on one server.

    python -m benchmarks.cost [--model MODEL] [--engines local vllm] [--rounds 9] [--samples 4]

It starts the servers that `make test` installs, with one thread each. Run it on an idle machine.
"""

import argparse
import secrets
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.machine import hardware
from tests.support.chat import request
from tests.support.servers import SMALL_MODEL, Server, serving

ANSWER_TOKENS = 64
TOPICS = "tides volcanoes vaccines rainbows glaciers magnets comets yeast radar sonar coral lasers sleep wind salt ice"


def timed(server: Server, in_flight: int, mode: str, samples: int = 0) -> float:
    abstention = {"mode": mode, "samples": 0 if mode == "off" else samples}
    # A new salt gives each side an empty prefix cache.
    fields = {"max_tokens": ANSWER_TOKENS, "cache_salt": secrets.token_hex(8), "abstention": abstention}

    def ask(topic: str) -> None:
        body = request(f"Write a long and detailed essay on {topic}.", **fields)
        reply = server.http("POST", "/v1/chat/completions", json=body).raise_for_status().json()
        if reply["usage"]["completion_tokens"] != ANSWER_TOKENS:
            raise RuntimeError(f"The essay on {topic} ended early, so the sides would not be comparable")

    with ThreadPoolExecutor(in_flight) as pool:
        start = time.perf_counter()
        list(pool.map(ask, TOPICS.split()[:in_flight]))
        return time.perf_counter() - start


def compare(server: Server, in_flight: int, rounds: int, samples: int) -> str:
    ratios = []
    for number in range(rounds):
        order = ("off", "flag") if number % 2 else ("flag", "off")
        seconds = {mode: timed(server, in_flight, mode, samples) for mode in order}
        ratios.append(seconds["flag"] / seconds["off"])
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def memory(server: Server) -> str:
    from transformers import AutoModelForCausalLM

    process, peak = psutil.Process(server.process.pid), 0
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(timed, server, 16, "flag")
        while not load.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    load.result()
    weights = 4 * AutoModelForCausalLM.from_pretrained(server.model).num_parameters()
    return f"{peak / 1e9:.2f} GB resident at the peak, {(peak - weights) / 1e9:.2f} GB above its float32 weights"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--engines", nargs="+", default=["local", "vllm"])
    parser.add_argument("--rounds", type=int, default=9, help="0 measures memory alone")
    parser.add_argument("--samples", type=int, default=0, help="extra samples on the side with the verdict")
    arguments = parser.parse_args()
    print(f"{arguments.model}, {ANSWER_TOKENS}-token answers, on {hardware()}")
    for engine in arguments.engines:
        with tempfile.TemporaryDirectory() as home, serving(engine, arguments.model, Path(home)) as server:
            timed(server, 2, "flag")
            for in_flight in (1, 16) if arguments.rounds else ():
                ratio = compare(server, in_flight, arguments.rounds, arguments.samples)
                print(f"{engine}, {in_flight} in flight: {ratio}", flush=True)
            if engine == "local":
                print(f"local, 16 in flight: {memory(server)}", flush=True)


if __name__ == "__main__":
    main()
