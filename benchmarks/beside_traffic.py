"""What `--scope adapter` costs live requests, and what they cost it, on one server.

    python -m benchmarks.beside_traffic DATA [--model MODEL] [--engines local vllm] [--requests 12] [--rounds 2]

Live requests come one at a time, each after a random pause that is on average as long as it takes: a half-loaded
server. They are timed with and without a trainer. The trainer's speed is in graded answers.
"""

import argparse
import asyncio
import itertools
import os
import random
import secrets
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.machine import hardware
from benchmarks.timing import ratio
from knowsvc.common.client import Client
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import together
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.grading.graders import BY_ALIAS, Matcher
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.training.data import Grading
from knowsvc.training.service import Evaluator, Session
from tests.support.chat import request
from tests.support.servers import SMALL_MODEL, serving
from trainer.esma.adapter import AdapterScope
from trainer.esma.noise import Move

MEMBERS, BATCH, SIGMA = 4, 8, 2e-3


async def ask(client: Client, question: Question) -> tuple[float, tuple[str, float]]:
    """A new salt gives each request an empty prefix cache."""
    start = time.perf_counter()
    reply = await client.complete(request(question.question, max_tokens=32, cache_salt=secrets.token_hex(8)))
    choice = reply["choices"][0]
    return time.perf_counter() - start, (choice["message"]["content"], choice["knowledge"]["confidence"])


async def measure(engine: str, url: str, questions: Sequence[Question], arguments: argparse.Namespace) -> None:
    async with Session.open(url, None, on_server=True) as session:
        server, seeds, graded = session.server, itertools.count(), []
        counting = Matcher("alias", lambda answer, aliases: graded.append(answer) or matches_alias(answer, aliases))
        scope = await AdapterScope.open(Evaluator(session, Plan(), Grading(counting), Path()), questions, seed=0)

        async def step() -> float:
            start = time.perf_counter()
            await scope.score([Move(next(seeds), SIGMA) for _ in range(MEMBERS)], range(BATCH))
            return time.perf_counter() - start

        async def plain() -> float:
            """As many requests at once, with the verdict and no adapter. Each member's worth has a cache of its own."""
            start, salts = time.perf_counter(), [secrets.token_hex(8) for _ in range(MEMBERS)]
            bodies = [request(q.question, max_tokens=32, cache_salt=salt) for salt in salts for q in questions[:BATCH]]
            await together(server.complete(body | {"abstention": {"synthetic": True}}) for body in bodies)
            return time.perf_counter() - start

        async def train() -> None:
            while True:
                await step()

        await Asker(server, Plan(), BY_ALIAS).ask(questions[0], "", "")
        idle, batch = [], []
        for number in range(arguments.rounds):
            for side, times in ((step, idle), (plain, batch))[:: -1 if number % 2 else 1]:
                times.append(await side())
        print(f"{engine}: members get {ratio(batch, idle)} of the plain batch throughput", flush=True)

        live, draw = questions[BATCH : BATCH + arguments.requests], random.Random(0)
        half = len(live) // 2
        alone = [await ask(server, question) for question in live[:half]]
        trainer, beside, busy = asyncio.create_task(train()), [], 0.0
        started, before = time.perf_counter(), len(graded)
        for question in live:
            await asyncio.sleep(np.mean([each for each, _ in beside or alone]) * draw.uniform(0.2, 1.8))
            beside.append(await ask(server, question))
            busy += beside[-1][0]
        spent, done = time.perf_counter() - started, len(graded) - before
        trainer.cancel()
        with suppress(asyncio.CancelledError):
            await trainer
        await asyncio.sleep(2)
        alone += [await ask(server, question) for question in live[half:]]

    p95 = [np.percentile([spent for spent, _ in side], 95) for side in (beside, alone)]
    changed = sum(ours[0] != theirs[0] for (_, ours), (_, theirs) in zip(beside, alone, strict=True))
    gap = max(abs(ours[1] - theirs[1]) for (_, ours), (_, theirs) in zip(beside, alone, strict=True))
    each = ratio(*([spent for spent, _ in side] for side in (beside, alone)))
    print(f"{engine}: p95 latency {p95[0] / p95[1]:.2f}x of {p95[1]:.1f} s; request by request {each}")
    print(f"{engine}: {changed} of {len(live)} live answers changed, and no confidence by more than {gap:.0e}")
    speed = done / spent / (before / sum(idle))
    print(
        f"{engine}: at {busy / spent:.0%} load, training keeps {speed:.2f} of its idle speed ({done} answers)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--engines", nargs="+", default=["local", "vllm"])
    parser.add_argument("--requests", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    print(f"{arguments.model}, steps of {MEMBERS} members on {BATCH} questions, on {hardware()}")
    for engine in arguments.engines:
        with (
            tempfile.TemporaryDirectory() as home,
            serving(engine, arguments.model, Path(home), env={"KNOWSVC_ADAPTERS": "all"}) as server,
        ):
            os.environ["KNOWSVC_HOME"] = home
            asyncio.run(measure(engine, server.url, load_questions(arguments.data), arguments))


if __name__ == "__main__":
    main()
