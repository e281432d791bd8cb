"""How `knowsvc eval` grows with its file, and `knowsvc calibrate` with its recording, model time aside.

    python -m benchmarks.large_files [--rows 1000]

Each run is the real command in a new process, on that many rows and on ten times as many. For `eval` a stand-in for the
server answers at once. The recording is simulated, with states as wide as the default model's.
"""

import argparse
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

import numpy as np

from benchmarks.machine import hardware
from knowsvc.calibration.policy import Policy
from knowsvc.chat.draft import Draft
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.client import Client
from knowsvc.core.recording import Origin, RecordedAnswer
from knowsvc.engines.base import logprob_entry
from knowsvc.entrypoints.cli import calibrator, reports  # noqa: F401  (imported ahead, so that the timing leaves them out)
from knowsvc.entrypoints.cli.main import run
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.questions import Question
from knowsvc.protocol import Abstention, Json
from knowsvc.signals.base import Evidence, Offer, PassResult
from knowsvc.tasks import RECALL, Layout, Prompt
from tests.support.chat import user
from tests.support.rows import MODEL

POLICY = Policy(Offer(Abstention(mode="flag")), "base", None, 0.5)
ORIGIN = Origin(model=MODEL, changes="base", depths=(13, 18, 21, 26), default_depth=21)
QUESTION = "Which city is number {} on the list?"


def reply(skill: float) -> list[str]:
    return ["It", " is", " Paris" if random.random() < skill else " Lyon", "."]


async def answer_at_once(_: Client, method: str, path: str, body: Json | None = None) -> Json:
    skill = random.random()
    signals = dict.fromkeys(("mean_logprob", "token_mean_logprob"), skill - 1)
    knowledge = POLICY.judge(signals | {"meta_yes": skill}).model_dump()
    choices = [{"message": {"content": "".join(reply(skill))}, "knowledge": knowledge}]
    return {"model": MODEL.name, "model_key": MODEL.key, "system_fingerprint": "base", "choices": choices}


def write_file(rows: int) -> list[str]:
    with Path("data.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["question", "answer", "set"])
        writer.writerows([QUESTION.format(n), "Paris", f"set{n % 3}"] for n in range(rows))
    return ["eval", "data.csv", "--url", "127.0.0.1"]


def write_recording(rows: int) -> list[str]:
    recording, draw = Recording.resume(Path("kept"), {"model": MODEL.name, "release": "base"}), np.random.default_rng(0)
    for number in range(rows):
        skill, question = random.random(), Question(QUESTION.format(number), ("Paris",))
        tokens, top = reply(skill), [(f" city{rank}", -3 - random.random()) for rank in range(6)]
        entries = [logprob_entry(text, (skill - 1) * random.random(), top) for text in tokens]
        draft = Draft("".join(tokens), entries, states=draw.standard_normal((5, 4, 960), np.float32) + skill / 10)
        passes = {"meta": PassResult([skill - 2, -1 - random.random()])}
        evidence = Evidence(Prompt(user(question.question)), Layout(RECALL.name), RECALL, draft, passes)
        recording.add(str(number), question, RecordedAnswer(evidence, POLICY.judge({}), ORIGIN, META_PROMPTS["en"]))
    return ["calibrate", "kept"]


def measure(command: str, rows: int) -> tuple[float, float]:
    """Seconds of CPU, and megabytes above the process's size at the start."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["KNOWSVC_HOME"] = folder
        arguments = write_file(rows) if command == "eval" else write_recording(rows)
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        quiet = contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO())
        with patch.object(Client, "_call", answer_at_once), quiet[0], quiet[1]:
            try:
                run(arguments)
            except SystemExit as stop:
                if stop.code:
                    raise RuntimeError(stop.code) from None
        return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def main(rows: int) -> None:
    print(hardware())
    for command in ("eval", "calibrate"):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large = (pool.submit(measure, command, count).result() for count in (rows, 10 * rows))
        print(f"{command}: {small[0]:.1f} s to {large[0]:.1f} s, {large[0] / small[0]:.1f}x;", end=" ")
        print(f"{small[1]:.0f} MB to {large[1]:.0f} MB, {large[1] / small[1]:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1000)
    main(parser.parse_args().rows)
