"""One run of `--scope check`."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from knowsvc import KnowsvcError
from knowsvc.training import Json
from knowsvc.training.cli import notes, phase
from knowsvc.training.data import Question, Row
from knowsvc.training.service import GradedClaims, ReaderEvaluator
from trainer import gate
from trainer.budget import Budget, timeout
from trainer.checkpoint import RunState
from trainer.esma import loop
from trainer.esma.check import CheckScope
from trainer.esma.recipe import Recipe
from trainer.result import Result
from trainer.run import Run

STATES = "reader-states.safetensors"
_PANELS = {"reward": "Reward", "d_prime": "d′", "yes_ratio": "Claims that pass", "auroc": "AUROC of the claims"}
# Of the time that is left after the gate's replies. The steps are cheap.
_READING_SHARE = 0.85


class CheckRun(Run):
    _evaluator: ReaderEvaluator

    def __init__(
        self, evaluator: ReaderEvaluator, questions: Sequence[Question], recipe: Recipe, budget: Budget
    ) -> None:
        if (reader := evaluator.encoders.reader) is None:
            raise KnowsvcError("--scope check trains the reader, and KNOWSVC_READER is none")
        super().__init__(evaluator, questions, budget, asdict(recipe) | {"reader": reader}, same_answers=True)
        self._recipe, self._reader = recipe, reader

    async def __call__(self, level: float = gate.LEVEL) -> Result:
        with self._session.states.saved_in(self._folder / STATES):
            return await super().__call__(level)

    @property
    def _made_by(self) -> str:
        return "esma check"

    @property
    def _asking_share(self) -> float:
        return 0.6

    async def _check(self) -> None:
        await self._evaluator.check()

    async def _train(self, state: RunState, graded: list[tuple[Question, Row]], files: Path) -> list[Question]:
        wanted = self._training[: state.training_rows]
        # Settled before the first step, since a resumed run must learn from the same claims.
        seconds = None if state.training_rows else timeout(_READING_SHARE * self._training_seconds)
        claims = GradedClaims(self._evaluator.encoders, self._evaluator.plan)
        with phase("Reading the claims", len(wanted)) as show, suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for reply in wanted:
                    await claims.add(reply)
                    show(len(claims.replies), "")
        scope = CheckScope(claims.rows, claims.correct, self._reader, self._session.parent)
        state.training_rows = read = len(claims.replies)
        state.save(self._folder)
        notes.print(
            f"It learns from {len(scope):,} claims, in {read:,} of the {len(self._training):,} training replies."
        )
        with self._journal(self._recipe.steps, _shown, _PANELS) as journal:
            await loop.train(scope, self._recipe, journal, self._training_seconds)
        scope.save(files)
        return claims.replies


def _shown(line: Json) -> str:
    return f"reward {line['reward']:.3f}"
