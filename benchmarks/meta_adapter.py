"""What a release from `knowsvc-train esma --scope meta` gains on questions that it never saw.

    python -m benchmarks.meta_adapter MODEL RELEASE --fit FIT.jsonl --test TEST.jsonl [--transfer OTHER.jsonl ...]

FIT is the file that it was trained on. Its rival is the base model, calibrated on the same rows. A run resumes.
"""

import argparse
import asyncio
from collections.abc import Sequence
from pathlib import Path

from benchmarks.quality import RUNS, shown
from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.calibrating import calibrate, rejudge
from knowsvc.evaluation.graders import BY_ALIAS
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.report import compare
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import ask_all
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.training.service.evaluator import with_meta_pass


def show(title: str, base: Sequence[Row], trained: Sequence[Row]) -> None:
    comparison = compare(base, trained)
    print(f"\n{title}: {len(base)} questions, accuracy {shown(comparison.a.accuracy)}")
    for scorer, figure in (("meta", "auroc"), ("meta", "d_prime"), ("meta", "yes_ratio"), ("final", "auroc")):
        sides = (comparison.a, comparison.b, comparison.difference)
        before, after, change = (shown(getattr(side.scorers[scorer], figure)) for side in sides)
        print(f"  {scorer} {figure}: {before} -> {after}, change {change}", flush=True)


async def main(arguments: argparse.Namespace) -> None:
    release = Registry(Settings.load().home).open(arguments.release)
    async with connect(None, arguments.model) as client:

        async def ask(questions: Sequence[Question], name: str, max_tokens: int = 32) -> list[Row]:
            return (
                await ask_all(Asker(client, Plan(max_tokens, release=name, states=True), BY_ALIAS), questions, RUNS)
            )[0]

        async def both(questions: Sequence[Question]) -> tuple[list[Row], list[Row]]:
            base, meta = await ask(questions, "base"), await ask(questions, arguments.release, max_tokens=1)
            return rejudge(base, rival), rejudge(list(map(with_meta_pass, base, meta)), release.calibration)

        fit, seen = await ask(load_questions(arguments.fit), "base"), release.questions().trained
        rival = calibrate(fit, release.manifest.model, None, seen, answers_trained=False).calibration
        test = load_questions(arguments.test)
        base, trained = await both(test)
        show(Path(arguments.test).name, base, trained)
        for name in sorted({str(row.set) for row in base}):
            show(f"within {name}", *([row for row in rows if str(row.set) == name] for rows in (base, trained)))
        again = await ask(test[: arguments.recheck], arguments.release)
        changed = sum(ours.answer != theirs.answer for ours, theirs in zip(again, base, strict=False))
        print(f"\n{changed} of {len(again)} answers changed", flush=True)
        for data in arguments.transfer:
            show(Path(data).name, *await both(load_questions(data)[: arguments.transfer_limit]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("release")
    parser.add_argument("--fit", required=True)
    parser.add_argument("--test", required=True)
    parser.add_argument("--recheck", type=int, default=200, help="test questions to answer again with the release")
    parser.add_argument("--transfer", nargs="*", default=[])
    parser.add_argument("--transfer-limit", type=int, default=400)
    asyncio.run(main(parser.parse_args()))
