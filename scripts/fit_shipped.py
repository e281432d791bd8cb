"""Fit the calibration that ships for a model, and write it into the package.

    python scripts/fit_shipped.py HuggingFaceTB/SmolLM2-360M-Instruct

It asks TriviaQA (Apache 2.0), WebQuestions (CC BY 4.0) and PopQA (MIT), whose licences allow shipping the
result, in a mix of prompt styles, answer lengths and temperatures. An interrupted run resumes.
"""

import argparse
import asyncio
import random
from dataclasses import replace
from pathlib import Path

from knowsvc.common.identity import ModelIdentity
from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation import fitting
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.graders import BY_ALIAS
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import ask_all
from knowsvc.evaluation.split import question_hash

SHIPPED = Path(__file__).parent.parent / "knowsvc" / "calibration" / "shipped"
SOURCES = {"triviaqa": ("triviaqa:train", 1000), "webquestions": ("webquestions:train", 600), "popqa": ("popqa", 200)}
# Each style's number of questions, its system prompt, and how it asks.
STYLES = [
    (580, None, Plan(max_tokens=32)),
    (240, None, Plan(max_tokens=32, samples=4)),
    (200, None, Plan(max_tokens=96)),
    (260, None, Plan(max_tokens=24, instruction="Answer in a few words.")),
    (140, None, Plan(max_tokens=48, instruction="Answer in one sentence.")),
    (140, "You answer questions briefly and accurately.", Plan(max_tokens=48)),
    (120, None, Plan(max_tokens=48, temperature=0.7)),
    (120, None, Plan(max_tokens=48, temperature=1.0)),
]


def draw_questions(arguments: argparse.Namespace) -> list[Question]:
    held_out = {
        question_hash(row.question) for source in ["starter", *arguments.exclude] for row in load_questions(source)
    }
    draw = random.Random(0)
    questions: list[Question] = []
    for name, (_, count) in SOURCES.items():
        rows = [row for row in load_questions(getattr(arguments, name)) if question_hash(row.question) not in held_out]
        questions += (replace(row, set=name) for row in draw.sample(rows, count))
    draw.shuffle(questions)
    return questions


def with_system(question: Question, system: str | None) -> Question:
    messages = ({"role": "system", "content": system}, {"role": "user", "content": question.question})
    return replace(question, messages=messages) if system else question


async def main(arguments: argparse.Namespace) -> None:
    questions = draw_questions(arguments)
    rows: list[Row] = []
    async with connect(None, arguments.model) as client:
        model = ModelIdentity.model_validate((await client.release("base"))["model"])
        for count, system, plan in STYLES:
            batch = [with_system(question, system) for question in questions[len(rows) : len(rows) + count]]
            asker = Asker(client, replace(plan, release="base"), BY_ALIAS)
            rows += (await ask_all(asker, batch, Path("runs/shipped")))[0]
            print(f"{len(rows)} of {len(questions)} questions asked", flush=True)
    path = SHIPPED / f"{Path(arguments.model).name}.json"
    path.write_text(fitting.fit(rows, model, "shipped")[0].model_dump_json(indent=1) + "\n", encoding="utf-8")
    print(f"Wrote {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    for source, (default, _) in SOURCES.items():
        parser.add_argument(f"--{source}", default=default, metavar="DATA", help="a local copy to use instead")
    parser.add_argument("--exclude", nargs="*", default=[], metavar="DATA", help="test questions to keep out")
    asyncio.run(main(parser.parse_args()))
