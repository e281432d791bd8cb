"""How `knowsvc eval` and `knowsvc calibrate` grow with the file, model time aside.

    python -m benchmarks.large_files

Each run is the real command in a new process, on a CSV file. A stand-in for the server answers at once.
"""

import contextlib
import csv
import io
import os
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

from benchmarks.machine import hardware
from knowsvc.chat.draft import Token
from knowsvc.common.client import Client
from knowsvc.entrypoints.cli import calibration, reports  # noqa: F401  (imported ahead, so that the timing leaves them out)
from knowsvc.entrypoints.cli.main import run
from knowsvc.protocol import Json
from knowsvc.signals.logprobs import answer_signals
from knowsvc.signals.meta import meta_signals
from tests.support.rows import MODEL

SIGNALS = [*meta_signals(-1, -1), *answer_signals([Token("a", -1, [-2] * 5)], "")]


async def answer_at_once(_: Client, method: str, path: str, body: Json | None = None) -> Json:
    skill = random.random()
    knowledge = {"confidence": skill, "knows": skill > 0.5, "calibrated": False, "reason": None, "release": "base"}
    knowledge["signals"] = {name: -random.random() * (1.1 - skill) for name in SIGNALS} | {"meta_yes": skill}
    content = f"I believe that the answer is {'Paris' if random.random() < skill else 'Lyon'}."
    if path.startswith("v1/releases"):
        return {"active": "base", "id": "base", "calibration": None, "model": MODEL.model_dump()}
    choices = [{"message": {"content": content}, "knowledge": knowledge}]
    return {"model": MODEL.name, "model_key": MODEL.key, "system_fingerprint": "base", "choices": choices}


def measure(command: str, rows: int) -> tuple[float, float]:
    """Seconds of CPU, and megabytes above the process's size at the start."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["KNOWSVC_HOME"] = folder
        with Path("data.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["question", "answer", "set"])
            writer.writerows([f"Which city is number {n} on the list?", "Paris", f"set{n % 3}"] for n in range(rows))
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        quiet = contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO())
        with patch.object(Client, "_call", answer_at_once), quiet[0], quiet[1]:
            try:
                run([command, "data.csv", "--url", "127.0.0.1"])
            except SystemExit as stop:
                if stop.code:
                    raise RuntimeError(stop.code) from None
        return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def main() -> None:
    print(hardware())
    for command in ("eval", "calibrate"):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large = (pool.submit(measure, command, rows).result() for rows in (10_000, 100_000))
        print(f"{command}: {small[0]:.1f} s to {large[0]:.1f} s, {large[0] / small[0]:.1f}x;", end=" ")
        print(f"{small[1]:.0f} MB to {large[1]:.0f} MB, {large[1] / small[1]:.1f}x")


if __name__ == "__main__":
    main()
