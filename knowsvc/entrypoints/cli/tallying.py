"""Ask a run's questions, with a progress bar that tallies their grades."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from knowsvc.entrypoints.cli.console import notes
from knowsvc.entrypoints.cli.progress import phase
from knowsvc.entrypoints.cli.reading import tell_left_out, warn_of_doubts
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import ask_all
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite.asking import Suite, ask_suite
from knowsvc.protocol import Json


async def ask_with_progress(
    asker: Asker, questions: Sequence[Question] | Suite, journals: Path, concurrency: int
) -> tuple[list[Row], Json]:
    done: list[Row] = []
    grades: Counter[bool | None] = Counter()
    with phase("Asking", len(questions)) as show:

        def tally(row: Row) -> None:
            done.append(row)
            grades[row.correct] += 1
            show(len(done), f"{grades[True] / max(len(done) - grades[None], 1):.0%} right")

        try:
            if isinstance(questions, Suite):
                return await ask_suite(asker, questions, journals, concurrency=concurrency, on_row=tally)
            rows, about = await ask_all(asker, questions, journals, concurrency=concurrency, on_row=tally)
        finally:
            tell_left_out(done)
            saved = sum(row.is_kept for row in done)
            if saved and len(done) < len(questions):
                notes.print(f"{saved} rows are saved. The same command goes on from there.")
    warn_of_doubts(questions, rows)
    return rows, about
