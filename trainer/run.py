"""What every training run does: ask the active release, train, meet the gate, and write a release."""

import json
import math
import tempfile
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from knowsvc import KnowsvcError
from knowsvc.training import DataError, Json, digest
from knowsvc.training.cli import notes, phase
from knowsvc.training.data import Question, Row, is_held_out, is_reserved, question_hash, row_keys
from knowsvc.training.service import Asked, Evaluator, Trial
from trainer import gate, plots
from trainer.budget import Budget
from trainer.checkpoint import RunState, claimed
from trainer.journal import METRICS, RunJournal
from trainer.result import Result

# What a question costs the candidate, against what it cost the active release.
_CANDIDATE_COST = 1.5
# Of the time for asking the active release.
_BROAD_SHARE = 0.3
# Advice on --minutes is this many times the least that would do.
_SPARE = 1.5


class Run(ABC):
    """One run of a trainer, which the same command resumes.

    With `same_answers` no answer can change. With `asks_all` the active release answers the training questions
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

    @abstractmethod
    async def _check(self) -> None:
        """Raise now whatever would stop the training, before any time goes into asking."""

    async def __call__(self, level: float = gate.LEVEL) -> Result:
        if not self._training:
            raise DataError("Too few questions with gold answers: all are held out, and none is left to train on")
        with claimed(self._folder), tempfile.TemporaryDirectory(prefix=".candidate-", dir=self._folder) as scratch:
            session, state, files = self._session, RunState.open(self._folder, self._about), Path(scratch)
            await self._check()
            asked = await self._ask_active_release(state)
            learnt = await self._train(state, asked.own, files)
            trained = session.parent.seen.trained | {question_hash(question.question) for question in learnt}
            ruling = await gate.rule(
                self._evaluator,
                files,
                asked,
                trained,
                self._budget,
                same_answers=self._same_answers,
                level=level,
                skip=self._lack(self._questions),
            )

            gated = "no gate" if isinstance(ruling, gate.Skipped) else f"{len(asked.own)} at {level}"
            ending = f"step {self._steps_done}, {gated}"
            if not session.has_release(state.releases.get(ending)):
                evaluation = ruling.evaluation(self._about | {"steps_done": self._steps_done})
                state.releases[ending] = session.write_release(
                    files, session.parent, ruling.trial, trained=trained, made_by=self._made_by, evaluation=evaluation
                )
                state.save(self._folder)
            return Result(state.releases[ending], ruling)

    def _lack(self, questions: Sequence[Question]) -> str | None:
        return gate.lack([question.question for question in questions], fits=self._evaluator.fits)

    @property
    def _asking_share(self) -> float:
        """Of the time, for asking the active release. A candidate that changes the answers is then asked too."""
        if self._same_answers:
            return 0.8
        return 0.3 if self._asks_all else 0.2

    @property
    def _training_seconds(self) -> float:
        return max(0.0, self._budget.left - self._gate_seconds)

    @contextmanager
    def _journal(self, steps: int, shown: Callable[[Json], str], panels: dict[str, str]) -> Iterator[RunJournal]:
        with phase("Training", steps) as show:

            def on_step(line: Json) -> None:
                self._session.report_progress(line, steps)
                show(line["step"], shown(line))

            yield (journal := RunJournal(self._folder, on_step))
        if not (done := journal.done):
            raise KnowsvcError("The time ran out in the first step: make the steps smaller, or raise --minutes")
        if done < steps:
            notes.print(f"The time allowed {done} of {steps} steps. Until a promotion, the same command goes on.")
        self._steps_done = done
        plots.training(self._folder / METRICS, panels, self._folder / "training.png")

    async def _ask_active_release(self, state: RunState) -> Asked:
        evaluator = self._evaluator
        is_wanted = is_reserved if evaluator.fits else is_held_out
        wanted = [question for question in self._questions if self._asks_all or is_wanted(question.question)]
        held_out = sum(is_held_out(question.question) for question in wanted)
        if lack := self._lack(wanted):
            notes.print(f"The gate will be skipped, since {lack}.", style="yellow")
        elif held_out < gate.ENOUGH_HELD_OUT:
            few = f"With under {gate.ENOUGH_HELD_OUT}, the gate may miss a gain."
            notes.print(f"{held_out} questions are held out. {few}")
        state.save(self._folder)
        has_gate, trains_on_rows = not lack, self._same_answers and self._asks_all
        if not (has_gate or trains_on_rows):
            return Asked([], [])
        broad = evaluator.broad(self._questions) if has_gate else []
        started, seconds = time.monotonic(), self._asking_share * self._budget.left
        on_broad = await evaluator.ask_active("Asking broad questions", broad, _BROAD_SHARE * seconds)
        seconds -= time.monotonic() - started
        asked = Asked(
            await evaluator.ask_active(f"Asking release {self._session.parent.id}", wanted, seconds), on_broad
        )
        answered = len(asked.own) + len(asked.broad)
        state.seconds_per_question = max(state.seconds_per_question, (time.monotonic() - started) / max(answered, 1))
        state.save(self._folder)
        if has_gate:
            self._check_time(asked, wanted, broad)
        if has_gate and not self._same_answers:
            asked_again = len(asked.broad) + sum(is_reserved(row.question) for _, row in asked.own)
            # The candidate is saved and loaded first, and a step may end late.
            loading = 3 * self._session.loading_seconds
            self._gate_seconds = _CANDIDATE_COST * state.seconds_per_question * asked_again + loading
        return asked

    def _check_time(self, asked: Asked, wanted: Sequence[Question], broad: Sequence[Question]) -> None:
        """A run that could not meet the gate is not begun."""
        fewest = bisect_left(range(len(wanted)), True, key=lambda count: not self._lack(wanted[:count]))
        fewest_broad = min(len(broad), Trial.FEWEST_BROAD)
        if len(asked.own) < fewest or len(asked.broad) < fewest_broad:
            needed = fewest + fewest_broad
            answered = min(len(asked.own), fewest) + min(len(asked.broad), fewest_broad)
            shortfall = max(fewest / max(len(asked.own), 1), fewest_broad / max(len(asked.broad), 1))
            minutes = math.ceil(_SPARE * shortfall * self._budget.minutes)
            raise KnowsvcError(
                f"--minutes {self._budget.minutes:g} cannot hold a run with its gate, which needs {needed} answers, "
                f"and there was time for {answered}. Nothing was trained. Give about --minutes {minutes}, and the same "
                "command goes on from those answers"
            )
