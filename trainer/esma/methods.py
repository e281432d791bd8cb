"""One step of training: by evolution, or by the gradient that the paper compares it with."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from knowsvc.engines.base import Adapter
from knowsvc.stats.tally import Floats
from trainer.esma.noise import Evolving, derive_seed
from trainer.esma.recipe import Recipe
from trainer.esma.rewards import REWARDS, Outcome

_ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")


class Scope(Protocol):
    """What evolves, and how its live weights are scored on some of the training questions."""

    weights: Evolving

    def __len__(self) -> int:
        """The number of training questions."""

    async def score(self, batch: Sequence[int]) -> Outcome: ...

    def backward(self, batch: Sequence[int], correct: Sequence[bool]) -> None:
        """Leave on the live weights the gradient of the loss of saying Yes where `correct`, and No elsewhere."""

    async def save(self, folder: Path) -> Adapter:
        """Write the live weights as a release's files. Returns the meta adapter, if they are one."""


class Evolution:
    def __init__(self, scope: Scope, recipe: Recipe) -> None:
        self._scope = scope
        self._recipe = recipe
        self.state = scope.weights.master

    async def step(self, number: int, batch: Sequence[int]) -> list[Outcome]:
        recipe, weights = self._recipe, self._scope.weights
        seeds = [derive_seed(recipe.seed, number, pair) for pair in range(recipe.population // 2)]
        outcomes = []
        for seed in seeds:
            for sign in (1, -1):
                weights.perturb(seed, sign * recipe.sigma)
                outcomes.append(await self._scope.score(batch))
                await asyncio.sleep(0)  # Ctrl-C and the time limit take effect here, before the master changes.
        z = z_scores([REWARDS[recipe.reward](outcome) for outcome in outcomes])
        weights.move(seeds, (recipe.learning_rate / recipe.population * (z[::2] - z[1::2])).tolist())
        return outcomes


class Gradient:
    def __init__(self, scope: Scope, recipe: Recipe) -> None:
        self._scope = scope
        self._adam = torch.optim.Adam(scope.weights.master.values(), recipe.learning_rate)
        self.state = dict(scope.weights.master)
        for name, master in scope.weights.master.items():
            moments = {moment: torch.zeros_like(master) for moment in _ADAM_MOMENTS} | {"step": torch.zeros(())}
            self._adam.state[master] = moments
            self.state |= {f"{name}:{moment}": tensor for moment, tensor in moments.items()}

    async def step(self, number: int, batch: Sequence[int]) -> list[Outcome]:
        weights = self._scope.weights
        weights.restore()
        outcome = await self._scope.score(batch)
        await asyncio.sleep(0)
        self._scope.backward(batch, outcome.correct.tolist())
        for name, live in weights.live.items():
            weights.master[name].grad, live.grad = None if live.grad is None else live.grad.float(), None
        self._adam.step()
        self._adam.zero_grad()
        return [outcome]


def z_scores(rewards: Sequence[float]) -> Floats:
    """All 0 where the members score alike."""
    centred: Floats = np.array(rewards) - np.mean(rewards)
    return centred / float(centred.std()) if centred.std() > 1e-12 else np.zeros_like(centred)
