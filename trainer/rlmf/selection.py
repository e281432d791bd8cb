"""Which questions GRPO trains on."""

import asyncio
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from knowsvc.training import replacing
from knowsvc.training.cli import phase
from knowsvc.training.data import Question
from trainer.rlmf.recipe import RlmfRecipe
from trainer.rlmf.student import Student

_BATCH = 32
# How many are assessed for each that is selected.
_POOL = 2


async def select(
    student: Student, questions: Sequence[Question], recipe: RlmfRecipe, path: Path, has_time: Callable[[], bool]
) -> list[Question]:
    """From `questions`, which are in random order. None if the time runs out.

    The assessments are kept in `path`, since only the supervised stage's adapter can give them.
    """
    count = min(recipe.questions, recipe.steps * recipe.batch)
    if recipe.selection == "random":
        return list(questions[:count])
    pool = questions[: _POOL * count]
    predicted: list[float] = json.loads(path.read_bytes()) if path.exists() else []
    with phase("Selecting questions", len(pool)) as show:
        while batch := pool[len(predicted) : len(predicted) + _BATCH]:
            await asyncio.sleep(0)
            if not has_time():
                return []
            predicted += student.assess(list(zip(batch, student.reply(batch), strict=True)))
            with replacing(path) as draft:
                draft.write_text(json.dumps(predicted))
            show(len(predicted), "")
    return [pool[index] for index in extremes(predicted, min(count, len(pool)))]


def extremes(predicted: Sequence[float], count: int) -> list[int]:
    """Half from those that the model thinks it was least faithful on, and half from the most."""
    ranked = sorted(range(len(predicted)), key=predicted.__getitem__)
    return sorted(ranked[: count // 2] + ranked[len(ranked) - (count - count // 2) :])
