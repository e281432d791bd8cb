"""Record a model's answers to the questions that its shipped calibration is fitted on. An interrupted run resumes.

    python -m scripts.shipped.record HuggingFaceTB/SmolLM2-360M-Instruct \\
        --begin BEGIN.jsonl --vitaminc VITAMINC.jsonl --snips SNIPS.jsonl --bfcl BFCL.jsonl

The public sets are those whose licences allow shipping the result. Each takes a name or a question file, and must hold
none of the questions that the calibration will be tested on. The files in `data/` are model-written.
"""

import argparse
import asyncio
import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from knowsvc.common.client import Client
from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import ask_all
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite import twins
from scripts.shipped import layouts, structured, written

# Each set's default source, and how many of its questions are asked.
PUBLIC = {
    "triviaqa": ("triviaqa:train", 1500),
    "webquestions": ("webquestions:train", 1200),
    "popqa": ("popqa", 200),
    "squad2": ("squad2:train", 1200),
    "arc": ("arc-easy:train", 1000),
    "clinc": ("clinc:train", 350),
    "svamp": ("svamp:train", 499),
    "begin": (None, 300),
    "vitaminc": (None, 300),
    "snips": (None, 800),
    "bfcl": (None, 170),
}
# The ways to ask a closed-book question, each as often as it stands here.
STYLES = [
    *[Plan()] * 9,
    *[Plan(samples=4), Plan(max_tokens=24, instruction="Answer in a few words.")] * 2,
    Plan(max_tokens=64),
    Plan(instruction="Answer in one sentence."),
    Plan(temperature=0.7),
    Plan(temperature=1.0),
]


class Batch(NamedTuple):
    """The questions of one recording, and how they are asked."""

    questions: list[Question]
    plan: Plan = Plan()


def batches(sources: Mapping[str, str]) -> dict[str, Batch]:
    """`sources` says where each public set is."""
    draw = random.Random(0)

    def public(name: str) -> list[Question]:
        questions = load_questions(sources[name])
        return draw.sample(questions, min(PUBLIC[name][1], len(questions)))

    styled: dict[Plan, list[Question]] = defaultdict(list)
    for question in [*public("triviaqa"), *public("webquestions"), *public("popqa"), *written.science()]:
        styled[draw.choice(STYLES)].append(question)
    by_passage = sorted([*public("squad2"), *written.articles()], key=lambda each: each.context or "")
    found = {f"recall-{number}": Batch(questions, plan) for number, (plan, questions) in enumerate(styled.items())}
    found["easy"] = Batch(written.easy())
    found["grounded"] = Batch(list(map(layouts.grounded, by_passage)))
    found["begin"] = Batch(public("begin"))
    found["vitaminc"] = Batch(public("vitaminc"))
    found["twins"] = Batch(list(twins.every_question(draw)))
    found["strays"] = Batch(list(written.strays()))
    found["replies"] = Batch(written.replies())
    found["exact"] = Batch(list(written.exact_faults()))
    found["choice"] = Batch([*public("arc"), *written.choices(draw), *map(layouts.ticket, public("clinc"))])
    found["reasoning"] = Batch([*(replace(each, task="reasoning") for each in public("svamp")), *written.sums(draw)])
    for name, questions in _structured(public, random.Random(1)).items():
        # A recalled answer that runs to a sentence cannot be graded as a field, so it is cut off, and left out.
        found[name] = Batch(questions, Plan(max_tokens=16 if name == "recalled" else 96))
    return found


async def record(client: Client, folder: Path, batch: Batch) -> list[Row]:
    print(f"Recording {len(batch.questions)} rows in {folder}", flush=True)
    asker = Asker(client, replace(batch.plan, release="base", states=True), BY_KIND, record=folder)
    return (await ask_all(asker, batch.questions, folder.with_name("saved")))[0]


async def main(arguments: argparse.Namespace) -> None:
    folder = Path("runs/shipped", Path(arguments.model).name)
    async with connect(None, arguments.model) as client:
        for name, (questions, plan) in batches(vars(arguments)).items():
            rows = await record(client, folder / name, Batch(questions[: arguments.limit], plan))
            if name == "easy":
                await record(client, folder / "altered", Batch(list(written.altered(rows, random.Random(0)))))


def _structured(public: Callable[[str], list[Question]], draw: random.Random) -> dict[str, list[Question]]:
    labelled = [*map(structured.labelled, public("clinc")), *map(structured.chosen, public("arc")[:100])]
    easy = [each for each in written.choices(draw) if each.response is None]
    return {
        "extraction": list(structured.extraction(public("snips"))),
        "records": list(structured.records(draw, 220)),
        "recalled": list(structured.recalled(draw.sample(written.easy(), 160), draw)),
        "calls": list(map(structured.called, [*public("bfcl"), *structured.errands(draw, 120)])),
        "labels": [*labelled, *map(structured.chosen, easy[:120])],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    for source, (default, _) in PUBLIC.items():
        parser.add_argument(f"--{source}", default=default, required=default is None, metavar="DATA")
    parser.add_argument("--limit", type=int, help="the most rows of each recording, for a trial")
    asyncio.run(main(parser.parse_args()))
