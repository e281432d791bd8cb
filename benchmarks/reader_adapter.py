"""What a reader adapter gains, by each method and after so many steps.

    python -m benchmarks.reader_adapter DATA [RECORDING...] --states FILE [--train 300] [--held-out 100] [--steps 10 50]

DATA is as for `knowsvc-train esma --scope check`. The first `--train` replies of its train part teach the adapter, and
the claims of the first `--held-out` ones of its held-out part measure it. Each recording of logged replies is then
judged by the model's shipped calibration, with the adapter and without. FILE keeps the reader's states, and may be a
run's `reader-states.safetensors`.
"""

import argparse
import asyncio
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

from knowsvc.calibration.store import shipped_calibration
from knowsvc.common.identity import digest
from knowsvc.core.prepared import encoders_for
from knowsvc.engines.encoders import Encoders, Rows
from knowsvc.engines.reader_adapter import ReaderAdapter, adapted
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.questions import Columns, Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.report import compare
from knowsvc.evaluation.split import part_of
from knowsvc.settings import Settings
from knowsvc.stats.metrics import auroc
from knowsvc.training.data import read_replies
from knowsvc.training.model import ModelSource, Parent
from knowsvc.training.service.claims import GradedClaims
from knowsvc.training.service.reading import read_again
from knowsvc.training.service.states import KeepingEncoders, KeptStates
from trainer.esma import loop
from trainer.esma.check import CheckScope
from trainer.esma.recipe import MethodName, Recipe
from trainer.journal import RunJournal


async def claims_of(replies: Sequence[Question], part: str, count: int, encoders: Encoders) -> GradedClaims:
    """In the order that a run takes them."""
    claims = GradedClaims(encoders, Plan())
    own = [reply for reply in replies if part_of(reply.question) == part]
    for reply in sorted(own, key=lambda reply: digest(f"order {reply.question}"))[:count]:
        await claims.add(reply)
    return claims


async def trained(claims: GradedClaims, reader: str, method: MethodName, steps: int) -> ReaderAdapter:
    scope = CheckScope(claims.rows, claims.correct, reader, Parent(ModelSource(Settings())))
    with tempfile.TemporaryDirectory() as folder:
        await loop.train(
            scope, Recipe.of("check", method, steps=steps), RunJournal(Path(folder), lambda _: None), np.inf
        )
    return scope.adapter()


def claims_auroc(logits: Rows, correct: Sequence[bool]) -> float | None:
    return auroc(np.array(correct), logits[:, 0] - logsumexp(logits[:, 1:3], axis=1))


async def served_gains(folder: Path, encoders: Encoders, adapters: dict[str, ReaderAdapter]) -> None:
    recording = Recording(folder)
    calibration = shipped_calibration(recording.origin.model)
    rows = [row for row in await Replay("base", calibration).rows(recording, BY_KIND) if row.is_measured]
    before = rejudge([await read_again(row, recording, encoders) for row in rows], calibration)
    for name, adapter in adapters.items():
        after = rejudge([await read_again(row, recording, adapted(encoders, adapter)) for row in rows], calibration)
        found = compare(before, after)
        old, new, change = (side.scorers["final"].auroc for side in (found.a, found.b, found.difference))
        interval = f"{change.value:+.3f} ({change.low:+.3f} to {change.high:+.3f})"
        print(f"{folder.name}, {len(rows)} replies, {name}: {old.value:.3f} to {new.value:.3f}, {interval}", flush=True)


async def main(arguments: argparse.Namespace) -> None:
    states, replies = KeptStates(), read_replies(arguments.data, Plan(), Columns())
    encoders = encoders_for(Settings.load(), None, partial(KeepingEncoders, states))
    with states.saved_in(arguments.states):
        lessons = await claims_of(replies, "train", arguments.train, encoders)
        tests = await claims_of(replies, "held out", arguments.held_out, encoders)
        print(f"{len(lessons.correct)} claims train, and {len(tests.correct)} are held out.", flush=True)
        if tests.correct:
            print(f"Untrained: the held-out claims' AUROC is {claims_auroc(tests.rows, tests.correct):.3f}")
        adapters = {}
        for method in ("evolution", "gradient"):
            for steps in arguments.steps:
                name = f"{method}, {steps} steps"
                adapters[name] = adapter = await trained(lessons, encoders.reader, method, steps)
                if tests.correct:
                    print(f"{name}: {claims_auroc(adapter.logits(tests.rows), tests.correct):.3f}", flush=True)
        for folder in arguments.recordings:
            await served_gains(folder, encoders, adapters)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("recordings", type=Path, nargs="*")
    parser.add_argument("--states", type=Path, required=True)
    parser.add_argument("--train", type=int, default=300)
    parser.add_argument("--held-out", type=int, default=100)
    parser.add_argument("--steps", type=int, nargs="+", default=[Recipe.of("check").steps])
    asyncio.run(main(parser.parse_args()))
