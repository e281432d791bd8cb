"""Ask the active release and then a candidate the same questions, through the code that serves."""

import asyncio
import itertools
import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from knowsvc.calibration.store import shipped_calibration
from knowsvc.common.client import Client
from knowsvc.entrypoints.cli.progress import phase
from knowsvc.errors import DataError
from knowsvc.evaluation.agreement import Agreement, Overlap
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.graders import Grader
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import CONCURRENCY, ask_all, row_keys
from knowsvc.evaluation.split import question_hash
from trainer import gate
from trainer.budget import timeout
from trainer.workbench import Workbench


@dataclass(frozen=True)
class Examiner:
    """Rows are saved under the name that a client answers as, so a second call does not ask again."""

    bench: Workbench
    plan: Plan
    grader: Grader
    folder: Path
    agreement: Agreement = field(default_factory=Overlap)
    # Where the questions are labels: the hashes of those that were random audits.
    audited: Collection[str] | None = None

    async def ask(
        self, client: Client, title: str, questions: Sequence[Question], seconds: float = math.inf
    ) -> list[Row]:
        """The rows of as many of the first questions as there was time for."""
        rows: dict[str, Row] = {}
        plan = replace(self.plan, states=await self.bench.keeps_probe())
        # A wide batch is the fastest, but its first rows come late.
        concurrency = int(min(max(seconds / 3, 4), CONCURRENCY))
        with phase(title, len(questions)) as show, suppress(TimeoutError):

            def collect(row: Row) -> None:
                rows[row.key] = row
                show(len(rows), "")

            async with asyncio.timeout(timeout(seconds)):
                asker = Asker(client, plan, self.grader, self.agreement)
                await ask_all(asker, questions, self.folder / "rows", concurrency=concurrency, on_row=collect)
        return [rows[key] for key in itertools.takewhile(rows.__contains__, row_keys(questions))]

    async def rule(
        self,
        candidate: Client,
        graded: Sequence[tuple[Question, Row]],
        trained: Collection[str],
        *,
        same_answers: bool,
        seconds: float = math.inf,
        level: float = gate.LEVEL,
    ) -> gate.Ruling:
        """`graded` has the active release's rows. Raises `DataError` where there can be no ruling."""
        rival = [row for _, row in graded]
        if lack := gate.lack([row.question for row in rival]):
            raise DataError(lack)
        fresh = [index for index, row in enumerate(rival) if gate.is_examined(row.question)]
        # With the rival's answers, only the meta pass is news, and one token is the shortest answer to ask for.
        examiner = replace(self, plan=replace(self.plan, max_tokens=1)) if same_answers else self
        asked = await examiner.ask(candidate, "Asking the candidate", [graded[index][0] for index in fresh], seconds)
        if len(asked) < len(fresh):
            raise DataError(f"the time ran out after {len(asked)} of its {len(fresh)} questions")
        if same_answers:
            rows = list(rival)
            for index, row in zip(fresh, asked, strict=True):
                rows[index] = with_meta_pass(rival[index], row)
        else:
            rival, rows = [rival[index] for index in fresh], asked
        # Whether or not there was time to train on them, the candidate's meta pass was not asked these.
        trained = {*trained, *(question_hash(row.question) for row in rival if not gate.is_examined(row.question))}
        answers_trained = not same_answers or bool(self.bench.parent and self.bench.parent.changes_answers)
        active = self.bench.parent.calibration if self.bench.parent else shipped_calibration(self.bench.model)
        if active and not await self.bench.keeps_probe():
            active = active.model_copy(update={"probe": None})  # The engine gives no states, so that does not serve.
        return gate.hold(
            rival,
            rows,
            self.bench.model,
            trained,
            answers_trained=answers_trained,
            level=level,
            active=active,
            audited=self.audited,
        )


def with_meta_pass(row: Row, other: Row) -> Row:
    meta = {name: value for name, value in other.signals.items() if name.startswith("meta_")}
    return row.model_copy(update={"signals": row.signals | meta, "release": other.release})
