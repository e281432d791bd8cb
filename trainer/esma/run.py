"""One ESMA run, of any scope."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path

from knowsvc.training import DataError, Json
from knowsvc.training.cli import notes
from knowsvc.training.data import MetaReadout, Question, Row, is_reserved
from knowsvc.training.service import Evaluator
from trainer.budget import Budget
from trainer.checkpoint import RunState
from trainer.esma import full, last_layer, loop
from trainer.esma.adapter import AdapterScope
from trainer.esma.meta import MetaScope
from trainer.esma.methods import Scope
from trainer.esma.recipe import Placement, Recipe
from trainer.journal import RunJournal
from trainer.run import Run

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
        # An untrained meta pass rewards members at random, so an adapter starts from a trained one.
        self._reads_states = recipe.scope == "meta" or (
            recipe.scope == "adapter" and evaluator.session.parent.meta_readout() is None
        )
        asking = {"same_answers": recipe.scope == "meta", "asks_all": self._reads_states}
        super().__init__(evaluator, questions, budget, asdict(recipe), **asking)
        self._recipe = recipe
        self._placement = placement

    @property
    def _made_by(self) -> str:
        return f"esma {self._recipe.scope}"

    async def _check(self) -> None:
        if self._recipe.scope == "full":
            full.check(self._evaluator, self._placement)

    async def _train(self, state: RunState, graded: list[tuple[Question, Row]], files: Path) -> list[Question]:
        scope: Scope
        if self._recipe.scope != "meta":
            self._tell_reach(state.seconds_per_question)
        async with AsyncExitStack() as stack:
            if self._recipe.scope == "meta":
                scope = meta = self._meta_scope(state, graded)
                last_layer.carry_over(self._folder, meta, [row for _, row in _for_training(graded)])
                taught = {row.key for row in meta.rows}
                trained = [question for question, row in graded if row.key in taught]
            elif self._recipe.scope == "adapter":
                trained, readout = self._training, await self._first_readout(state, graded)
                scope = await AdapterScope.open(self._evaluator, trained, self._recipe.seed, readout)
            else:
                trained = self._training
                opening = full.open_scope(self._evaluator, trained, self._recipe, self._placement)
                scope = await stack.enter_async_context(opening)
            with self._journal(self._recipe.steps, _shown, _PANELS) as journal:
                await loop.train(scope, self._recipe, journal, self._training_seconds)
            scope.save(files)
        return trained

    def _tell_reach(self, seconds_per_question: float) -> None:
        recipe = self._recipe
        members = recipe.population if recipe.method == "evolution" else 1
        step = seconds_per_question * members * min(recipe.batch, len(self._training))
        if self._training_seconds < step * recipe.steps:
            reach = f"about {self._training_seconds / step:.0f} of the {recipe.steps} steps"
            whole = f"All would take about {step * recipe.steps / 60:,.0f} minutes"
            notes.print(f"At the speed of those answers, the time allows {reach}. {whole}.", style="yellow")

    def _meta_scope(self, state: RunState, graded: list[tuple[Question, Row]]) -> MetaScope:
        rows = [row for _, row in _for_training(graded) if row.correct is not None][: state.training_rows]
        scope = MetaScope(rows, self._session.parent)
        state.training_rows = len(rows)
        state.save(self._folder)
        for task, depth in scope.depths.items():
            notes.print(f"For {task}, the meta adapter reads the state after layer {depth}.")
        return scope

    async def _first_readout(self, state: RunState, graded: list[tuple[Question, Row]]) -> MetaReadout | None:
        """What `--scope meta` would train, where the active release has none."""
        if not (self._reads_states and graded):
            return None
        try:
            scope = self._meta_scope(state, graded)
        except DataError as error:
            notes.print(f"{error}. So the adapter starts from the meta pass as it is.")
            return None
        (folder := self._folder / "meta").mkdir(exist_ok=True)
        await loop.train(scope, Recipe.of("meta", seed=self._recipe.seed), RunJournal(folder, lambda _: None), math.inf)
        return scope.readout()


def _for_training(graded: list[tuple[Question, Row]]) -> list[tuple[Question, Row]]:
    return [(question, row) for question, row in graded if not is_reserved(question.question)]


def _shown(line: Json) -> str:
    d_prime = "–" if line["d_prime"] is None else f"{line['d_prime']:.2f}"
    return f"reward {line['reward']:.3f}  d′ {d_prime}  yes {line['yes_ratio']:.0%}"
