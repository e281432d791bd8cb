"""What every training run does: ask the active release, train, meet the gate, and write a release."""

import json
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from knowsvc import KnowsvcError
from knowsvc.training import DataError, Json, digest
from knowsvc.training.cli import notes, phase
from knowsvc.training.data import Question, Row, is_held_out, is_reserved, question_hash, row_keys
from knowsvc.training.service import Evaluator
from trainer import gate, plots
from trainer.budget import Budget
from trainer.checkpoint import RunState, claimed
from trainer.journal import METRICS, Journal
from trainer.result import Result

# What a question costs the candidate, against what it cost the active release.
_CANDIDATE_COST = 1.25


class Run(ABC):
    """One run of a trainer, which the same command resumes.

    With `same_answers` only the meta pass changes. With `asks_all` the active release answers the training questions
    too, and not only those for the gate.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        questions: Sequence[Question],
        budget: Budget,
        recipe: Json,
        *,
        same_answers: bool,
        asks_all: bool = False,
    ) -> None:
        stored = RunState.stored(evaluator.folder)
        self._evaluator = evaluator.for_run(stored.identity if stored else None)
        grading = self._evaluator.grading
        if grading != evaluator.grading:
            notes.print(f"This run began with --grader {grading.grader.name}, and goes on with it.")
        self._session, self._folder = evaluator.session, evaluator.folder
        self._budget = budget
        self._same_answers, self._asks_all = same_answers, asks_all
        if not same_answers:
            # A logged reply's grade says nothing about a candidate's own answer.
            gradable = (q for q in questions if q.answers or q.fields is not None or not q.response)
            questions = [replace(q, response=None, correct=None) for q in gradable]
        # Shuffled, so that whatever there is time for is a fair sample.
        self._questions = sorted(questions, key=lambda question: digest(f"order {question.question}"))
        self._training = [question for question in self._questions if not is_reserved(question.question)]
        self._about = {
            "model": self._session.model.name,
            "active release": self._session.parent.id,
            **asdict(self._evaluator.plan),
            **recipe,
            "grader": grading.grader.name,
            "data": digest(json.dumps([self._session.model.key, *row_keys(self._questions)])),
        }
        self._steps_done = 0
        self._gate_seconds = 0.0

    @property
    @abstractmethod
    def _made_by(self) -> str: ...

    @abstractmethod
    async def _train(self, state: RunState, graded: list[tuple[Question, Row]], files: Path) -> list[Question]:
        """Write the result into `files`, as a release's parts. Returns the questions that it learnt from."""

    async def __call__(self, level: float = gate.LEVEL) -> Result:
        if not self._training:
            raise DataError("Too few questions with gold answers: all are held out, and none is left to train on")
        with claimed(self._folder), tempfile.TemporaryDirectory(prefix=".candidate-", dir=self._folder) as scratch:
            session, state, files = self._session, RunState.open(self._folder, self._about), Path(scratch)
            graded = await self._ask_active_release(state)
            learnt = await self._train(state, graded, files)
            trained = session.parent.seen.trained | {question_hash(question.question) for question in learnt}
            ruling = await gate.rule(
                self._evaluator,
                files,
                graded,
                trained,
                self._budget,
                same_answers=self._same_answers,
                level=level,
                skip=gate.lack([question.question for question in self._questions]),
            )

            gated = "no gate" if isinstance(ruling, gate.Skipped) else f"{len(graded)} at {level}"
            ending = f"step {self._steps_done}, {gated}"
            if not session.has_release(state.releases.get(ending)):
                evaluation = ruling.evaluation(self._about | {"steps_done": self._steps_done})
                state.releases[ending] = session.write_release(
                    files, session.parent, ruling.trial, trained=trained, made_by=self._made_by, evaluation=evaluation
                )
                state.save(self._folder)
            return Result(state.releases[ending], ruling)

    @property
    def _training_seconds(self) -> float:
        """What is left after the gate's time, which is not kept where it would leave none to train in."""
        left = self._budget.left
        return left - self._gate_seconds if self._gate_seconds < 0.9 * left else left

    @contextmanager
    def _journal(self, steps: int, shown: Callable[[Json], str], panels: dict[str, str]) -> Iterator[Journal]:
        with phase("Training", steps) as show:

            def on_step(line: Json) -> None:
                self._session.report_progress(line, steps)
                show(line["step"], shown(line))

            yield (journal := Journal(self._folder, on_step))
        if not (done := journal.done):
            raise KnowsvcError("The time ran out in the first step: make the steps smaller, or raise --minutes")
        if done < steps:
            notes.print(f"The time allowed {done} of {steps} steps. Until a promotion, the same command goes on.")
        self._steps_done = done
        plots.training(self._folder / METRICS, panels, self._folder / "training.png")

    async def _ask_active_release(self, state: RunState) -> list[tuple[Question, Row]]:
        wanted = [question for question in self._questions if self._asks_all or is_reserved(question.question)]
        held_out = sum(is_held_out(question.question) for question in wanted)
        if held_out < gate.ENOUGH_HELD_OUT:
            few = f"With under {gate.ENOUGH_HELD_OUT}, the gate may miss a gain."
            notes.print(f"{held_out} questions are held out. {few}")
        state.save(self._folder)
        if not self._same_answers and gate.lack([question.question for question in wanted]):
            return []
        share = 0.8 if self._same_answers else 0.4 if self._asks_all else 0.3
        started = time.monotonic()
        async with self._session.member() as client:
            rows = await self._evaluator.ask(
                client, f"Asking release {self._session.parent.id}", wanted, share * self._budget.left
            )
        state.seconds_per_question = max(state.seconds_per_question, (time.monotonic() - started) / max(len(rows), 1))
        state.save(self._folder)
        if not (self._same_answers or gate.lack([row.question for row in rows])):
            asked_again = sum(is_reserved(row.question) for row in rows)
            # The candidate is saved and loaded first, and a step may end late.
            loading = 3 * self._session.loading_seconds
            self._gate_seconds = _CANDIDATE_COST * state.seconds_per_question * asked_again + loading
        return list(zip(wanted, rows, strict=False))
