"""The one training loop. A step depends on its number and on the checkpoint before it, and on nothing else."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import numpy as np

from knowsvc.protocol import Json
from knowsvc.stats import metrics
from trainer.budget import timeout
from trainer.checkpoint import read_tensors, save_tensors
from trainer.esma.methods import Evolution, Gradient, Scope
from trainer.esma.noise import derive_seed
from trainer.esma.recipe import Recipe
from trainer.esma.rewards import REWARDS, Outcome

CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.jsonl"
# Checkpoints take no more than this share of the time. A kill loses the steps since the last.
_SAVING_SHARE = 0.05


async def train(scope: Scope, recipe: Recipe, folder: Path, seconds: float, on_step: Callable[[Json], None]) -> int:
    """Go on to the last step, or for `seconds`. Returns the steps done, with the result in the live weights."""
    method = Evolution(scope, recipe) if recipe.method == "evolution" else Gradient(scope, recipe)
    done, tensors = read_tensors(folder / CHECKPOINT)
    for name, tensor in tensors:
        method.state[name].copy_(tensor)
    _forget_after(done, folder / METRICS)

    saved, next_save = done, 0.0
    with (folder / METRICS).open("a", buffering=1) as log, suppress(TimeoutError):
        async with asyncio.timeout(timeout(seconds)):
            while done < recipe.steps:
                started = time.monotonic()
                draw = np.random.default_rng(derive_seed(recipe.seed, done))
                outcomes = await method.step(done, draw.permutation(len(scope))[: recipe.batch].tolist())
                done += 1
                line = {"step": done, **_figures(outcomes, recipe), "seconds": time.monotonic() - started}
                log.write(json.dumps(line) + "\n")
                if (now := time.monotonic()) >= next_save:
                    save_tensors(folder / CHECKPOINT, method.state, saved := done)
                    next_save = now + (time.monotonic() - now) / _SAVING_SHARE
                on_step(line)
    if done > saved:
        save_tensors(folder / CHECKPOINT, method.state, done)
    scope.weights.restore()
    return done


def _figures(outcomes: list[Outcome], recipe: Recipe) -> Json:
    """Over all members."""
    pooled = Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))
    return {
        "reward": fmean(map(REWARDS[recipe.reward], outcomes)),
        "d_prime": metrics.d_prime(pooled.correct, pooled.said_yes),
        "yes_ratio": float(pooled.said_yes.mean()),
        "auroc": metrics.auroc(pooled.correct, pooled.meta_yes),
        "accuracy": float(pooled.correct.mean()),
    }


def _forget_after(step: int, path: Path) -> None:
    with path.open("a+b") as file:
        file.seek(0)
        file.truncate(sum(map(len, file.readlines()[:step])))
