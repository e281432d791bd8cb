"""The supervised stage's data: the model's own samples, each sentence marked with how often the others agree."""

import json
import math
import time
from collections.abc import Sequence
from pathlib import Path

from knowsvc.training import PRIVATE, replacing
from knowsvc.training.cli import phase
from knowsvc.training.data import Question
from knowsvc.training.service import Evaluator

_QUESTIONS_AT_ONCE = 16


async def lessons(
    evaluator: Evaluator, questions: Sequence[Question], path: Path, most: int | None, seconds: float | None
) -> list[list[list[str]]]:
    """For each question, its samples; of each, the first `most` whole sentences, marked. They are kept in `path`.

    After `seconds`, no further question is begun.
    """
    made: list[list[list[str]]] = json.loads(path.read_bytes()) if path.exists() else []

    async def of(question: Question) -> list[list[str]]:
        return await evaluator.grading.marked(question, await evaluator.samples(client, question), most)

    async with evaluator.session.member() as client:
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        with phase("Sampling lessons", len(questions)) as show:
            while len(made) < len(questions) and (not made or time.monotonic() < deadline):
                group = questions[len(made) : len(made) + _QUESTIONS_AT_ONCE]
                made += await evaluator.session.in_lockstep(map(of, group))
                with replacing(path, PRIVATE) as draft:
                    draft.write_text(json.dumps(made))
                show(len(made), "")
    return made[: len(questions)]
