"""Record a capable model's tool calls, for the leaves' prior. An interrupted run resumes.

    python -m scripts.shipped.record_calls http://127.0.0.1:8000 --bfcl BFCL.jsonl

The server must let the model choose its tools. The file must hold no question that the prior will be tested on.
"""

import argparse
import asyncio
import random
from pathlib import Path

from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.runner import ask_all
from scripts.shipped import structured

FOLDER = Path("runs/shipped/calls")
PLAN = Plan(release="base", states=True, no_thinking=True, max_tokens=160)


async def main(url: str, bfcl: str) -> None:
    draw = random.Random(0)
    sets = {"errands": list(structured.errands(draw, 48)), "bfcl": draw.sample(load_questions(bfcl), 72)}
    async with connect(url, None) as client:
        for name, questions in sets.items():
            await ask_all(Asker(client, PLAN, BY_KIND, record=FOLDER / name), questions, FOLDER / "saved")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--bfcl", required=True, metavar="DATA")
    asyncio.run(main(**vars(parser.parse_args())))
