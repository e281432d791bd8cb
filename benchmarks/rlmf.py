"""RLMF beside its baselines: the supervised stage, plain GRPO and a constant confidence.

    python -m benchmarks.rlmf MODEL --fit FIT.jsonl --test TEST.jsonl [--steps 100] [--only STAGE ...]

The trained arms go on from one supervised stage, with the same questions, steps, samples and seeds. A run resumes.
"""

import argparse
import asyncio
import os
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import pearsonr

from benchmarks.quality import shown
from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import ask_all
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.report import compare, write_report
from knowsvc.evaluation.rows import Row
from knowsvc.stats.bootstrap import Estimate
from knowsvc.training.data import Grading, is_reserved
from knowsvc.training.service import Evaluator, Session
from trainer.budget import Budget
from trainer.rlmf.recipe import RlmfRecipe
from trainer.rlmf.run import RlmfRun

RUNS = Path("runs/rlmf").resolve()
PLAN = Plan(max_tokens=32, belief_samples=8)
# Sized for a CPU: one-sentence lessons, one question a step, and an adapter on the top layers alone.
RECIPE = RlmfRecipe(selection="random", lessons=1300, sentences=1, supervised_steps=480, batch=1, layers=16)
ARMS = ("supervised", "grpo", "rlmf")


async def train(arguments: argparse.Namespace, arm: str) -> str:
    folder = RUNS / arm
    if (folder / "release").exists():
        return (folder / "release").read_text()
    if arm != "supervised" and not folder.exists():
        await train(arguments, "supervised")
        shutil.copytree(RUNS / "supervised", folder, ignore=shutil.ignore_patterns("run.json", "release"))
    recipe = replace(RECIPE, steps=0) if arm == "supervised" else replace(RECIPE, advantage=arm, steps=arguments.steps)
    # With no question held out the gate is skipped: TEST is the measure here.
    questions = [question for question in load_questions(arguments.fit) if not is_reserved(question.question)]
    async with Session.open(None, arguments.model) as session:
        result = await RlmfRun(Evaluator(session, PLAN, Grading(), folder), questions, recipe, Budget(None))()
    (folder / "release").write_text(result.release)
    return result.release


async def measure(arguments: argparse.Namespace, arm: str) -> list[Row]:
    release = await train(arguments, arm)
    async with connect(None, arguments.model) as client:
        asker = Asker(client, replace(PLAN, release=release), BY_KIND)
        rows, about = await ask_all(asker, load_questions(arguments.test)[: arguments.limit], RUNS / "rows")
    overall = write_report(rows, about, RUNS / f"report-{arm}").overall
    formed = sum(row.is_well_formed for row in rows) / len(rows)
    print(f"{arm}: accuracy {shown(overall.accuracy)}, {formed:.1%} well-formed", flush=True)
    if figures := overall.faithful:
        constant = f"always {figures.constant:g} gets {shown(figures.constant_cmfg)}"
        print(f"  cMFG* {shown(figures.cmfg)}; {constant}; scored {shown(figures.scored)}")
        pairs = np.array([(each.stated, each.belief) for row in rows for each in (row.beliefs or ())[:1]])
        found = pearsonr(*pairs.T)
        low, high = found.confidence_interval()
        print(f"  correlation with the belief, on first sentences: {found.statistic:.3f} ({low:.3f} to {high:.3f})")
        print(f"  lead over that constant: {shown(_lead(rows, figures.constant))}")
        print("  it states", dict(sorted(Counter(pairs[:, 0].tolist()).items())), flush=True)
    return rows


def _lead(rows: list[Row], constant: float) -> Estimate:
    def constantly(row: Row) -> Row:
        beliefs = row.beliefs and [each.model_copy(update={"stated": constant}) for each in row.beliefs]
        return row.model_copy(update={"beliefs": beliefs})

    change = compare(list(map(constantly, rows)), rows).difference.faithful
    return change.cmfg if change else Estimate(value=None)


async def main(arguments: argparse.Namespace) -> None:
    os.environ |= {"KNOWSVC_HOME": str(RUNS / "home"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    rows = {arm: await measure(arguments, arm) for arm in arguments.only}
    for before, after in (("supervised", "grpo"), ("supervised", "rlmf"), ("grpo", "rlmf")):
        if {before, after} <= rows.keys():
            change = compare(rows[before], rows[after]).difference
            print(f"{after} less {before}: cMFG* {shown(change.faithful.cmfg)}, accuracy {shown(change.accuracy)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--fit", required=True)
    parser.add_argument("--test", required=True)
    parser.add_argument("--limit", type=int, default=300)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=ARMS, default=ARMS)
    asyncio.run(main(parser.parse_args()))
