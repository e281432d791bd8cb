"""A run that trains the reader. The answers stay, so a candidate is judged on a recording of the active release's."""

import asyncio
import itertools
import math
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from knowsvc.calibration import prior
from knowsvc.common.client import Client
from knowsvc.engines.encoders import Encoders, is_same_reader
from knowsvc.engines.reader_adapter import adapted
from knowsvc.entrypoints.cli.progress import phase
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.runner import row_keys, together
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import TaskName
from knowsvc.releases.readouts import read_reader_adapter
from knowsvc.signals import reader
from knowsvc.tasks import GROUNDED
from knowsvc.training.service.evaluator import Asked, Evaluator, Graded
from knowsvc.training.service.general import is_general
from knowsvc.training.service.trial import Trial

# A slow machine loses the replies that are in flight when the time ends.
_IN_FLIGHT = 4


@dataclass(frozen=True)
class ReaderEvaluator(Evaluator):
    # Near misses and the suite's twins are unlike traffic, so they must fit no head and certify no risk.
    has_made_replies: bool = False

    @property
    def fits(self) -> bool:
        return not (self.has_made_replies or is_general(self._active_calibration()))

    async def check(self) -> None:
        """Raise if the encoders cannot load, or if no verdict would go by the trained reader."""
        active, encoders = self._active_calibration(), self.encoders
        if active and active.needs_word_rules:
            raise KnowsvcError(f"A calibration of format {active.format} has no reader: run `knowsvc calibrate` first")
        fitted_with = (active and active.reader) or prior.READER
        if not (self.fits or is_same_reader(fitted_with, encoders.reader)):
            raise KnowsvcError(
                f"The heads that serve read {fitted_with}, so training {encoders.reader} would change no verdict: "
                "run `knowsvc calibrate` with that reader first"
            )
        await encoders.embed(["Hello"])
        await encoders.entail([("Hello", "Hello")])

    @property
    def encoders(self) -> Encoders:
        """The trainer's own, with no adapter."""
        return self.session.encoders(self._active_calibration())

    async def ask_active(self, title: str, questions: Sequence[Question], seconds: float = math.inf) -> Graded:
        """The trainer's own reader reads each reply too, so that the gate has no more to read."""
        plan, keys, rows = replace(self.plan, states=True), list(row_keys(questions)), {}
        asker = Asker(await self.session.client(), plan, self.grading.grader, record=self.folder / "recording")
        release, waiting = (await asker.facts())["release"], zip(keys, questions, strict=True)

        async def work() -> None:
            for key, question in waiting:
                row = await asker.ask(question, key, release)
                if row.release != self.session.parent.id:
                    raise KnowsvcError(f"Release {row.release} replaced {self.session.parent.id}: run it again")
                assert asker.recording
                await read_again(row, asker.recording, self.encoders)
                rows[key] = row
                show(len(rows), "")

        with phase(title, len(questions)) as show, suppress(TimeoutError):
            async with asyncio.timeout(None if math.isinf(seconds) else seconds):
                await together(work() for _ in range(_IN_FLIGHT))
        return [
            (question, rows[key]) for question, key in zip(questions, itertools.takewhile(rows.get, keys), strict=False)
        ]

    @asynccontextmanager
    async def candidate(self, files: Path) -> AsyncIterator[Client]:
        """The model is the active release's, so nothing is loaded."""
        yield await self.session.client()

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
        encoders, recording = adapted(self.encoders, read_reader_adapter(files)), Recording(self.folder / "recording")
        own = [(row, await read_again(row, recording, encoders)) for _, row in asked.own]
        broad = [(row, await read_again(row, recording, encoders)) for _, row in asked.broad]
        return self._trial(own, broad, trained, retrained=[])

    def _broad_tasks(self, questions: Sequence[Question]) -> set[TaskName]:
        return {GROUNDED.name}


async def read_again(row: Row, recording: Recording, encoders: Encoders) -> Row:
    """The row, with the signals that this reader gives its claims. Its verdict is not made anew."""
    if row.is_structured or not any("reader_log_odds" in claim.signals for claim in row.claims):
        return row
    if not is_same_reader(row.reader, encoders.reader):
        raise KnowsvcError(f"The server's reader is {row.reader}: give the trainer the same KNOWSVC_READER")
    evidence = recording[row.key].evidence
    result = await reader.run(encoders, evidence)
    if result.failure:
        raise KnowsvcError(f"The reader failed on {row.question[:60]!r}")
    evidence = evidence.with_passes({reader.Reader.name: result})
    claims = [
        old.model_copy(update={"signals": old.signals | reader.Reader().read(claim, evidence)})
        for old, claim in zip(row.claims, evidence.claims, strict=True)
    ]
    return row.model_copy(update={"claims": claims})
