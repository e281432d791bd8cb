"""One ESMA run, of any scope."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path

from knowsvc.training import DataError, Json
from knowsvc.training.data import Question, Row, is_reserved
from knowsvc.training.service import Evaluator
from trainer.budget import Budget
from trainer.checkpoint import RunState
from trainer.esma import full, loop
from trainer.esma.adapter import AdapterScope
from trainer.esma.meta import MetaScope
from trainer.esma.methods import Scope
from trainer.esma.recipe import Placement, Recipe
from trainer.run import Run

# Of the time left after asking the active release.
_RECORDING_SHARE = 0.35
_PANELS = {"reward": "Reward", "d_prime": "d′", "yes_ratio": "Yes ratio", "auroc": "AUROC of the meta pass"}
_HERE = Placement()


class EsmaRun(Run):
    def __init__(
        self,
        evaluator: Evaluator,
        questions: Sequence[Question],
        recipe: Recipe,
        budget: Budget,
        placement: Placement = _HERE,
    ) -> None:
        super().__init__(evaluator, questions, budget, asdict(recipe), same_answers=recipe.scope == "meta")
        self._recipe = recipe
        self._placement = placement

    @property
    def _made_by(self) -> str:
        return f"esma {self._recipe.scope}"

    async def _train(self, state: RunState, graded: list[tuple[Question, Row]], files: Path) -> list[Question]:
        scope: Scope
        async with AsyncExitStack() as stack:
            if self._recipe.scope == "meta":
                scope, trained = await self._meta_scope(state, graded)
            elif self._recipe.scope == "adapter":
                trained = self._training
                scope = await AdapterScope.open(self._evaluator, trained, self._recipe.seed)
            else:
                trained = self._training
                opening = full.open_scope(self._evaluator, trained, self._recipe, self._placement)
                scope = await stack.enter_async_context(opening)
            with self._journal(self._recipe.steps, _shown, _PANELS) as journal:
                await loop.train(scope, self._recipe, journal, self._training_seconds)
            scope.save(files)
        return trained

    async def _meta_scope(self, state: RunState, graded: list[tuple[Question, Row]]) -> tuple[Scope, list[Question]]:
        graded = [(q, row) for q, row in graded if not is_reserved(q.question) and "meta_yes" in row.signals]
        graded = [(q, row) for q, row in graded if row.correct is not None][: state.training_rows]
        if len({row.correct for _, row in graded}) < 2:
            raise DataError(
                f"The {len(graded)} training answers so far are not both right and wrong ones, so there is nothing to "
                "learn. Give more questions or more --minutes, or check the gold answers"
            )
        passes = await self._session.passes(self._evaluator.plan)
        seconds = math.inf if state.training_rows else _RECORDING_SHARE * self._budget.left
        scope = await MetaScope.cached(passes, graded, self._folder, seconds, self._session.parent)
        state.training_rows = len(scope)
        state.save(self._folder)
        return scope, [question for question, _ in graded[: len(scope)]]


def _shown(line: Json) -> str:
    d_prime = "–" if line["d_prime"] is None else f"{line['d_prime']:.2f}"
    return f"reward {line['reward']:.3f}  d′ {d_prime}  yes {line['yes_ratio']:.0%}"
