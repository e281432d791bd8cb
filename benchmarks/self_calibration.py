"""What a server's calibration of itself costs its live requests.

    python -m benchmarks.self_calibration [--model MODEL] [--engines local vllm] [--requests 10] [--rounds 4]

Two servers run a copy of the model that has no calibration, and only one calibrates itself. They take turns at the same
requests, while the other is suspended. Each request comes after a random pause that is on average as long as it takes.
"""

import argparse
import os
import random
import secrets
import signal
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.machine import hardware
from benchmarks.timing import alternate, ratio
from knowsvc.evaluation.questions import Question, load_questions
from tests.support.chat import request
from tests.support.servers import SMALL_MODEL, Server, serving, wait_until


def unknown_copy(model: str, folder: Path) -> Path:
    """A comment in its chat template makes it another model, to which no shipped calibration applies."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.chat_template += "{# A copy. #}"
    tokenizer.save_pretrained(folder)
    AutoModelForCausalLM.from_pretrained(model).save_pretrained(folder)
    return folder


def progress(server: Server) -> float | None:
    share: float | None = server.http("GET", "/ready").json()["calibrating"]
    return share


def latencies(server: Server, questions: Sequence[Question], draw: random.Random) -> list[float]:
    """One turn of a suspended server. A new salt gives each request an empty prefix cache."""
    os.killpg(server.process.pid, signal.SIGCONT)
    times: list[float] = []
    for question in draw.sample(questions, len(questions)):
        time.sleep(np.mean(times or [1.0]) * draw.uniform(0.2, 1.8))
        body, start = request(question.question, max_tokens=32, cache_salt=secrets.token_hex(8)), time.perf_counter()
        server.http("POST", "/v1/chat/completions", json=body).raise_for_status()
        times.append(time.perf_counter() - start)
    os.killpg(server.process.pid, signal.SIGSTOP)
    return times


def measure(engine: str, model: Path, homes: Path, arguments: argparse.Namespace) -> None:
    questions = random.Random(0).sample(load_questions("starter"), arguments.requests)
    with (
        serving(engine, model, homes / "idle", env={}) as idle,
        serving(engine, model, homes / "calibrating", env={"KNOWSVC_AUTO_CALIBRATE": "true"}) as calibrating,
    ):
        wait_until(lambda: progress(calibrating), seconds=300)
        servers, before = {"idle": idle, "calibrating": calibrating}, progress(calibrating)
        for server in servers.values():
            latencies(server, questions[:1], random.Random(0))
        sides = {name: partial(latencies, server, questions, random.Random(0)) for name, server in servers.items()}
        ours, theirs = (np.ravel(times) for times in reversed(alternate(sides, arguments.rounds).values()))
        for server in servers.values():
            os.killpg(server.process.pid, signal.SIGCONT)
        after = progress(calibrating)
    p95 = np.percentile(theirs, 95)
    print(
        f"{engine}: p95 {np.percentile(ours, 95) / p95:.2f}x of {p95:.2f} s; request by request {ratio(ours, theirs)}"
    )
    print(f"{engine}: meanwhile `calibrating` went from {before} to {after}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--engines", nargs="+", default=["local", "vllm"])
    parser.add_argument("--requests", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    print(f"{arguments.model}, on {hardware()}")
    with tempfile.TemporaryDirectory() as folder:
        copy = unknown_copy(arguments.model, Path(folder, "model"))
        for name in arguments.engines:
            measure(name, copy, Path(folder, name), arguments)
