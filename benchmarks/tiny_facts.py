"""ESMA on every weight of a tiny model that was taught invented facts.

    python -m benchmarks.tiny_facts [--seeds 0 1 2] [--runs balanced ...] [--curve]

The model has two layers and starts from random weights. Each invented name is one token. A run resumes.
"""

import argparse
import asyncio
import os
from pathlib import Path

from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.training.data import Grading
from knowsvc.training.service import Evaluator, Session
from tests.support.tiny import tiny_student
from trainer.budget import Budget
from trainer.esma.recipe import Recipe
from trainer.esma.run import EsmaRun
from trainer.facts import control
from trainer.facts.invention import invent
from trainer.facts.teaching import Course
from trainer.patches import Patcher

RUNS = Path("runs/tiny-facts").resolve()
FACTS = 1500
# The paper's sizes are for billions of weights.
EVOLUTION = {"steps": 100, "population": 16, "batch": 64, "sigma": 0.01, "learning_rate": 0.005}
GRADIENT = {"steps": 100, "batch": 64, "learning_rate": 2e-4}


def shown(before: float | None, after: float | None) -> str:
    return " -> ".join("undefined" if value is None else f"{value:.2f}" for value in (before, after))


async def measure(seed: int, name: str, *, curve: bool) -> None:
    folder, facts = RUNS / f"seed-{seed}", invent(FACTS, seed)
    os.environ["KNOWSVC_HOME"] = str(folder / "home")
    student = tiny_student(folder / "student", facts, seed)
    taught, questions = await control.prepare(student, facts, Course(epochs=12, learning_rate=5e-3, seed=seed), folder)
    rows = load_questions(str(questions))
    if name == "gradient":
        recipe = Recipe.of("full", "gradient", seed=seed, **GRADIENT)
    else:
        recipe = Recipe.of("full", reward=name, seed=seed, **EVOLUTION)
    async with Session.open(None, str(taught)) as session:
        evaluator = Evaluator(session, Plan(max_tokens=2), Grading(), folder / name)
        result = await EsmaRun(evaluator, rows, recipe, Budget(None))()
        before, after = result.ruling.trial.comparison.a, result.ruling.trial.comparison.b
        figures = (
            f"{figure} {shown(*(getattr(side.scorers['meta'], figure).value for side in (before, after)))}"
            for figure in ("d_prime", "auroc", "yes_ratio")
        )
        gate = result.ruling.refusal or "it passed the gate"
        accuracy = shown(before.accuracy.value, after.accuracy.value)
        print(f"seed {seed}, {name}, {after.n} held out: {', '.join(figures)}, accuracy {accuracy}; {gate}", flush=True)
        for point in await Patcher(evaluator, result.release).curve(rows) if curve else ():
            print(" ", point, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--runs", nargs="+", default=["balanced", "joint", "correctness", "alignment", "gradient"])
    parser.add_argument("--curve", action="store_true", help="also measure each run's patch curve")
    arguments = parser.parse_args()
    for run in arguments.runs:
        for number in arguments.seeds:
            asyncio.run(measure(number, run, curve=arguments.curve))
