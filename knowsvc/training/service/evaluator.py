"""Ask the active release and then a candidate the same questions, through the code that serves."""

import asyncio
import itertools
import math
from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.store import shipped_calibration, shipped_questions
from knowsvc.chat.prompts import FORMAT_1_META_PROMPTS, META_PROMPTS
from knowsvc.common.client import Client
from knowsvc.entrypoints.cli.progress import phase
from knowsvc.errors import DataError
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import CONCURRENCY, ask_all, row_keys, together
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import is_held_out, is_reserved, question_hash
from knowsvc.protocol import Json, TaskName
from knowsvc.releases.readouts import read_readout
from knowsvc.tasks import RECALL
from knowsvc.training.data import Grading, Outcome
from knowsvc.training.data.meta_pass import with_readout
from knowsvc.training.service.broad import broad_questions
from knowsvc.training.service.groups import GroupAsker
from knowsvc.training.service.session import Session
from knowsvc.training.service.trial import Trial

Graded = list[tuple[Question, Row]]


class Asked(NamedTuple):
    """The active release's rows: of the run's own questions, and of the broad ones."""

    own: Graded
    broad: Graded


@dataclass(frozen=True)
class Evaluator:
    """A run's way of asking and grading questions. The clients that it takes come from its session."""

    session: Session
    plan: Plan
    grading: Grading
    # The run's folder. Rows are saved there under the name that a client answers as, so none is asked twice.
    folder: Path
    # Where the questions are labels: the hashes of those that were random audits.
    audited: Collection[str] | None = None

    def for_run(self, stored: Json | None) -> Self:
        """A stopped run keeps the grader and the meta instruction in `stored`. A new run has its parent's."""
        if stored:
            prompt = stored.get("meta_prompt") or FORMAT_1_META_PROMPTS["en"]
        else:
            active = self._active_calibration()
            prompt = active.meta_prompt("en") if active else META_PROMPTS["en"]
        self.session.meta_prompt = prompt
        grading = self.grading.resuming(stored.get("grader") if stored else None)
        return replace(self, plan=replace(self.plan, meta_prompt=prompt), grading=grading)

    @property
    def fits(self) -> bool:
        """Whether the gate needs rows to fit a calibration on."""
        return True

    def candidate(self, files: Path) -> AbstractAsyncContextManager[Client]:
        return self.session.candidate(files)

    def broad(self, questions: Sequence[Question]) -> list[Question]:
        """The broad questions for a run on these."""
        seen = self.session.parent.seen.trained | {question_hash(question.question) for question in questions}
        return broad_questions(self._broad_tasks(questions), seen)

    async def ask_active(self, title: str, questions: Sequence[Question], seconds: float = math.inf) -> Graded:
        if not questions:
            return []
        async with self.session.member() as client:
            return list(zip(questions, await self.ask(client, title, questions, seconds), strict=False))

    async def ask(
        self, client: Client, title: str, questions: Sequence[Question], seconds: float = math.inf
    ) -> list[Row]:
        """The rows of as many of the first questions as there was time for."""
        rows: dict[str, Row] = {}
        plan = replace(self.plan, states=True)
        # A wide batch is the fastest, but its first rows come late.
        concurrency = int(min(max(seconds / 3, 4), CONCURRENCY))
        with phase(title, len(questions)) as show, suppress(TimeoutError):

            def collect(row: Row) -> None:
                rows[row.key] = row
                show(len(rows), "")

            async with asyncio.timeout(None if math.isinf(seconds) else seconds):
                asker = self._asker(client, plan)
                if self.session.has_own_engine:
                    asker = GroupAsker(client, plan, self.grading, self.session, questions, size=concurrency)
                    concurrency = 1
                await ask_all(asker, questions, self.folder / "rows", concurrency=concurrency, on_row=collect)
        return [rows[key] for key in itertools.takewhile(rows.__contains__, row_keys(questions))]

    async def outcome(self, client: Client, questions: Sequence[Question], concurrency: int) -> Outcome:
        """How a member does on a batch. Nothing is saved."""
        asker, places = self._asker(client, self.plan), asyncio.Semaphore(concurrency)

        async def ask(question: Question) -> Row:
            async with places:
                return await asker.ask(question, key="", release="")

        return Outcome.of(await together(map(ask, questions)))

    async def samples(self, client: Client, question: Question) -> list[tuple[str, bool]]:
        """Answers that the model might give, and whether each was cut off."""
        return await self._asker(client, self.plan).sample(question)

    async def trial(
        self,
        candidate: Client,
        files: Path,
        asked: Asked,
        trained: Collection[str],
        *,
        same_answers: bool,
        seconds: float = math.inf,
    ) -> Trial:
        """Raises `DataError` where the two cannot be compared.

        With `same_answers`, the candidate's `files` bring only a meta readout, whose states the rows already hold.
        """
        parent, every = self.session.parent, [*asked.broad, *asked.own]
        # Whether or not there was time to train on them, these are no fair test of the candidate.
        trained = {*trained, *(question_hash(row.question) for _, row in asked.own if not is_reserved(row.question))}
        retrained = None
        if same_answers and (readout := read_readout(files)):
            rows, before = [with_readout(row, readout) for _, row in every], parent.meta_readout()
            retrained = [task for task, own in readout.tasks.items() if not before or before.tasks.get(task) != own]
        else:
            every = [*asked.broad, *((question, row) for question, row in asked.own if is_reserved(question.question))]
            rows = await self.ask(candidate, "Asking the candidate", [question for question, _ in every], seconds)
        pairs = [(old, new) for (_, old), new in zip(every, rows, strict=False)]
        broad, own = pairs[: len(asked.broad)], pairs[len(asked.broad) :]
        if len(rows) < len(every) and sum(is_held_out(row.question) for row, _ in own) < Trial.FEWEST_HELD_OUT:
            raise DataError(f"the time ran out after {len(rows)} of its {len(every)} questions")
        return self._trial(own, broad, trained, retrained)

    def _trial(
        self,
        own: Sequence[tuple[Row, Row]],
        broad: Sequence[tuple[Row, Row]],
        trained: Collection[str],
        retrained: Collection[TaskName] | None,
    ) -> Trial:
        parent = self.session.parent
        return Trial(
            [old for old, _ in own],
            [new for _, new in own],
            self.session.model,
            trained,
            answers_trained=retrained is None or bool(parent.release and parent.release.changes_answers),
            retrained=retrained,
            fits=self.fits,
            active=self._active_calibration(),
            fitted_before=parent.seen.fitted | shipped_questions(self.session.model),
            audited=self.audited,
            broad=broad,
        )

    def _broad_tasks(self, questions: Sequence[Question]) -> set[TaskName]:
        return {RECALL.name, *(question.task for question in questions if question.task)}

    def _active_calibration(self) -> Calibration | None:
        parent = self.session.parent.release
        return parent.calibration if parent else shipped_calibration(self.session.model)

    def _asker(self, client: Client, plan: Plan) -> Asker:
        return Asker(client, plan, self.grading.grader, self.grading.agreement)
