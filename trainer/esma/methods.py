"""One step of training: by evolution, or by the gradient that the paper compares it with."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from knowsvc.training.data import Outcome
from trainer.esma.noise import Evolving, Move
from trainer.esma.recipe import Recipe
from trainer.esma.rewards import REWARDS
from trainer.gradients import make_adam
from trainer.seeds import derive_seed

_SEEDS, _AMOUNTS = "moves:seeds", "moves:amounts"


class Scope(Protocol):
    """What evolves, and how its members are scored on some of the training questions."""

    weights: Evolving

    def __len__(self) -> int:
        """The number of training questions."""

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        """Cancelling it leaves the master as it was."""

    def save(self, folder: Path) -> None:
        """Write the master as a release's files."""


class Differentiable(Scope, Protocol):
    def backward(self, batch: Sequence[int], correct: Sequence[bool]) -> None:
        """Leave on the live weights the gradient of the loss of saying Yes where `correct`, and No elsewhere."""


class Evolution:
    def __init__(self, scope: Scope, recipe: Recipe) -> None:
        self._scope = scope
        self._recipe = recipe

    def state(self) -> dict[str, torch.Tensor]:
        moves = self._scope.weights.moves
        seeds = torch.tensor([move.seed for move in moves], dtype=torch.int64)
        amounts = torch.tensor([move.amount for move in moves], dtype=torch.float64)
        return self._scope.weights.master | {_SEEDS: seeds, _AMOUNTS: amounts}

    def load(self, tensors: Iterable[tuple[str, torch.Tensor]]) -> None:
        weights, moves = self._scope.weights, {_SEEDS: [], _AMOUNTS: list[float]()}
        for name, tensor in tensors:
            if name in moves:
                moves[name] = tensor.tolist()
            else:
                weights.master[name].copy_(tensor)
        weights.moves = list(map(Move._make, zip(moves[_SEEDS], moves[_AMOUNTS], strict=True)))

    async def step(self, number: int, batch: Sequence[int]) -> list[Outcome]:
        recipe = self._recipe
        seeds = [derive_seed(recipe.seed, number, pair) for pair in range(recipe.population // 2)]
        members = [Move(seed, sign * recipe.sigma) for seed in seeds for sign in (1, -1)]
        outcomes = await self._scope.score(members, batch)
        await asyncio.sleep(0)  # Ctrl-C and the time limit take effect here, before the master changes.
        z = z_scores([REWARDS[recipe.reward](outcome) for outcome in outcomes])
        amounts = recipe.learning_rate / recipe.population * (z[::2] - z[1::2])
        self._scope.weights.move(list(map(Move, seeds, amounts.tolist())))
        return outcomes


class Gradient:
    def __init__(self, scope: Differentiable, recipe: Recipe) -> None:
        self._scope = scope
        self._adam, moments = make_adam(scope.weights.master, recipe.learning_rate)
        self._state = scope.weights.master | moments

    def state(self) -> dict[str, torch.Tensor]:
        return self._state

    def load(self, tensors: Iterable[tuple[str, torch.Tensor]]) -> None:
        for name, tensor in tensors:
            self._state[name].copy_(tensor)

    async def step(self, number: int, batch: Sequence[int]) -> list[Outcome]:
        weights = self._scope.weights
        (outcome,) = await self._scope.score([Move(0, 0)], batch)
        await asyncio.sleep(0)
        self._scope.backward(batch, outcome.correct.tolist())
        for name, live in weights.live.items():
            weights.master[name].grad, live.grad = None if live.grad is None else live.grad.float(), None
        self._adam.step()
        self._adam.zero_grad()
        return [outcome]


def z_scores(rewards: Sequence[float]) -> NDArray[np.float64]:
    """All 0 where the members score alike."""
    centred: NDArray[np.float64] = np.array(rewards) - np.mean(rewards)
    return centred / float(centred.std()) if centred.std() > 1e-12 else np.zeros_like(centred)
