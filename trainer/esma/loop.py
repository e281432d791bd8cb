"""The one training loop. A step depends on its number and on the checkpoint before it, and on nothing else."""

import asyncio
import time
from contextlib import suppress
from statistics import fmean
from typing import cast

import numpy as np

from knowsvc.training import Json
from knowsvc.training.data import Outcome
from trainer.budget import timeout
from trainer.esma.methods import Differentiable, Evolution, Gradient, Scope
from trainer.esma.recipe import Recipe
from trainer.esma.rewards import REWARDS
from trainer.journal import RunJournal
from trainer.seeds import derive_seed


async def train(scope: Scope, recipe: Recipe, journal: RunJournal, seconds: float) -> None:
    """Go on to the last step, or for `seconds`. The result is in the scope's master."""
    evolves = recipe.method == "evolution"
    method = Evolution(scope, recipe) if evolves else Gradient(cast(Differentiable, scope), recipe)
    method.load(journal.tensors())
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout(seconds)):
            while (number := journal.done) < recipe.steps:
                started, draw = time.monotonic(), np.random.default_rng(derive_seed(recipe.seed, number))
                outcomes = await method.step(number, draw.permutation(len(scope))[: recipe.batch].tolist())
                journal.step(_figures(outcomes, recipe) | {"seconds": time.monotonic() - started}, method.state)
    journal.save(method.state)


def _figures(outcomes: list[Outcome], recipe: Recipe) -> Json:
    """Over all members."""
    pooled = Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))
    return {"reward": fmean(map(REWARDS[recipe.reward], outcomes)), **pooled.figures()}
