"""One ESMA run: ask the active release, train, meet the gate, and write a release."""

import json
import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from knowsvc.cli.console import notes
from knowsvc.errors import DataError, KnowsvcError
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import row_keys
from knowsvc.evaluation.split import is_held_out, question_hash
from knowsvc.identity import digest
from knowsvc.protocol import Json
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.progress import Progress
from trainer import gate, plots
from trainer.budget import Budget
from trainer.checkpoint import RunState, claimed
from trainer.display import phase
from trainer.esma import loop
from trainer.esma.full import FullScope
from trainer.esma.meta import MetaScope
from trainer.esma.methods import Scope
from trainer.esma.recipe import Recipe
from trainer.examiner import Examiner
from trainer.passes import Passes
from trainer.result import Result, Skipped, write_release

# The share of the time in which the active release is asked. The meta scope trains on those answers too.
_ASKING_SHARE = {"meta": 0.55, "full": 0.2}
# Of the time left after that.
_RECORDING_SHARE = 0.35
# What the candidate's turn at a question may cost, against the active release's.
_GATE_COST = {"meta": 0.8, "full": 1.25}


class Run:
    def __init__(self, examiner: Examiner, questions: Sequence[Question], recipe: Recipe, budget: Budget) -> None:
        self._examiner = examiner
        self._bench, self._folder = examiner.bench, examiner.folder
        self._recipe = recipe
        self._budget = budget
        # Shuffled, so that whatever there is time for is a fair sample.
        self._questions = sorted(questions, key=lambda question: digest(f"order {question.question}"))
        self._about = {
            "model": self._bench.model.name,
            "active release": self._bench.parent_id,
            **asdict(recipe),
            **asdict(examiner.plan),
            "grader": examiner.grader.name,
            "data": digest(json.dumps([self._bench.model.key, *row_keys(self._questions)])),
        }

    async def __call__(self, level: float = gate.LEVEL) -> Result:
        if all(gate.is_examined(question.question) for question in self._questions):
            raise DataError("Too few questions: all are held out, and none is left to train on")
        with claimed(self._folder):
            state = RunState.open(self._folder, self._about)
            asked, rival = await self._ask_active_release(state)
            scope, trained = await self._scope(state, asked, rival)
            steps = await self._train(scope, reserve=self._gate_seconds(state, rival))
            with tempfile.TemporaryDirectory(prefix=".candidate-", dir=self._folder) as files:
                adapter = await scope.save(Path(files))
                await self._bench.write_probe(Path(files), adapter)
                self._bench.try_out(f"step-{steps}", adapter)
                seen = self._bench.seen() | SeenQuestions(trained={question_hash(q.question) for q in trained})
                ruling = await self._meet_gate(asked, rival, seen, level)

                ending = f"step {steps}, " + ("no gate" if isinstance(ruling, Skipped) else f"{len(rival)} at {level}")
                if state.releases.get(ending) not in {manifest.id for manifest in self._bench.registry.manifests()}:
                    made_by, about = f"esma {self._recipe.scope}", self._about | {"steps_done": steps}
                    state.releases[ending] = write_release(
                        self._bench,
                        Path(files),
                        ruling,
                        seen=seen,
                        parent=self._bench.parent_id,
                        made_by=made_by,
                        about=about,
                    )
                    state.save(self._folder)
            return Result(state.releases[ending], ruling)

    async def _ask_active_release(self, state: RunState) -> tuple[list[Question], list[Row]]:
        meta = self._recipe.scope == "meta"
        wanted = [question for question in self._questions if meta or gate.is_examined(question.question)]
        held_out = sum(is_held_out(question.question) for question in wanted)
        if held_out < gate.ENOUGH_HELD_OUT:
            notes.print(
                f"{held_out} questions are held out. With under {gate.ENOUGH_HELD_OUT}, the gate may miss a gain."
            )
        state.save(self._folder)
        started, seconds = time.monotonic(), _ASKING_SHARE[self._recipe.scope] * self._budget.left
        rows = await self._examiner.ask(f"Asking {self._bench.parent_id}", wanted, seconds)
        state.seconds_per_question = max(state.seconds_per_question, (time.monotonic() - started) / max(len(rows), 1))
        return wanted[: len(rows)], rows

    async def _scope(self, state: RunState, asked: list[Question], rows: list[Row]) -> tuple[Scope, list[Question]]:
        passes = Passes(self._bench.engine, self._examiner.plan)
        if self._recipe.scope == "full":
            trained = [question for question in self._questions if not gate.is_examined(question.question)]
            state.save(self._folder)
            return FullScope(passes, trained, self._examiner.grader), trained
        graded = [(q, row) for q, row in zip(asked, rows, strict=True) if not gate.is_examined(q.question)]
        graded = [(q, row) for q, row in graded if "meta_yes" in row.signals][: state.training_rows]
        if len({row.correct for _, row in graded}) < 2:
            raise DataError(
                f"The {len(graded)} training answers so far are not both right and wrong ones, so there is nothing to "
                "learn. Give more questions or more --minutes, or check the gold answers"
            )
        seconds = math.inf if state.training_rows else _RECORDING_SHARE * self._budget.left
        scope = await MetaScope.cached(passes, graded, self._folder, seconds)
        state.training_rows = len(scope)
        state.save(self._folder)
        return scope, [question for question, _ in graded[: len(scope)]]

    def _gate_seconds(self, state: RunState, rival: list[Row]) -> float:
        """The time to keep for the gate: none where it could not rule, or would leave no time to train."""
        try:
            gate.check_enough([row.question for row in rival])
        except DataError:
            return 0
        count = sum(gate.is_examined(row.question) for row in rival)
        seconds = _GATE_COST[self._recipe.scope] * state.seconds_per_question * count
        return seconds if seconds < 0.9 * self._budget.left else 0

    async def _train(self, scope: Scope, reserve: float) -> int:
        with phase("Training", self._recipe.steps) as show:

            def on_step(line: Json) -> None:
                Progress(**line, steps=self._recipe.steps, time=time.time()).write(self._bench.registry.home)
                d_prime = "–" if line["d_prime"] is None else f"{line['d_prime']:.2f}"
                show(line["step"], f"reward {line['reward']:.3f}  d′ {d_prime}  yes {line['yes_ratio']:.0%}")

            steps = await loop.train(scope, self._recipe, self._folder, self._budget.left - reserve, on_step)
        if not steps:
            raise KnowsvcError("The time ran out in the first step: lower --population or --batch, or raise --minutes")
        if steps < self._recipe.steps:
            notes.print(
                f"The time allowed {steps} of {self._recipe.steps} steps. Until a promotion, the same command goes on."
            )
        plots.training(self._folder / loop.METRICS, self._folder / "training.png")
        return steps

    async def _meet_gate(
        self, asked: list[Question], rival: list[Row], seen: SeenQuestions, level: float
    ) -> gate.Ruling | Skipped:
        same_answers, seconds = self._recipe.scope == "meta", self._budget.left
        try:
            return await self._examiner.rule(
                asked, rival, seen.trained, same_answers=same_answers, seconds=seconds, level=level
            )
        except DataError as error:
            return Skipped(str(error))
