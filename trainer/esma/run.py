"""One ESMA run, of any scope."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import Json
from trainer import gate
from trainer.budget import Budget
from trainer.checkpoint import RunState
from trainer.esma import full, loop
from trainer.esma.adapter import AdapterScope
from trainer.esma.meta import MetaScope
from trainer.esma.methods import Scope
from trainer.esma.recipe import Placement, Recipe
from trainer.examiner import Examiner
from trainer.passes import Passes
from trainer.run import Run

# Of the time left after asking the active release.
_RECORDING_SHARE = 0.35
_PANELS = {"reward": "Reward", "d_prime": "d′", "yes_ratio": "Yes ratio", "auroc": "AUROC of the meta pass"}
_HERE = Placement()


class EsmaRun(Run):
    def __init__(
        self,
        examiner: Examiner,
        questions: Sequence[Question],
        recipe: Recipe,
        budget: Budget,
        placement: Placement = _HERE,
    ) -> None:
        super().__init__(examiner, questions, budget, asdict(recipe), same_answers=recipe.scope == "meta")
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
                scope = await AdapterScope.open(self._examiner, trained, self._recipe.seed)
            else:
                trained = self._training
                opening = full.open_scope(self._examiner, trained, self._recipe, self._placement)
                scope = await stack.enter_async_context(opening)
            with self._journal(self._recipe.steps, _shown, _PANELS) as journal:
                await loop.train(scope, self._recipe, journal, self._training_seconds)
            scope.save(files)
        return trained

    async def _meta_scope(self, state: RunState, graded: list[tuple[Question, Row]]) -> tuple[Scope, list[Question]]:
        graded = [(q, row) for q, row in graded if not gate.is_examined(q.question) and "meta_yes" in row.signals]
        graded = graded[: state.training_rows]
        if len({row.correct for _, row in graded}) < 2:
            raise DataError(
                f"The {len(graded)} training answers so far are not both right and wrong ones, so there is nothing to "
                "learn. Give more questions or more --minutes, or check the gold answers"
            )
        engine, releases, _ = await self._bench.own_copy()
        passes = Passes(engine.with_adapter(releases.active.adapters.direct), self._examiner.plan)
        seconds = math.inf if state.training_rows else _RECORDING_SHARE * self._budget.left
        scope = await MetaScope.cached(passes, graded, self._folder, seconds, self._bench.parent)
        state.training_rows = len(scope)
        state.save(self._folder)
        return scope, [question for question, _ in graded[: len(scope)]]


def _shown(line: Json) -> str:
    d_prime = "–" if line["d_prime"] is None else f"{line['d_prime']:.2f}"
    return f"reward {line['reward']:.3f}  d′ {d_prime}  yes {line['yes_ratio']:.0%}"
