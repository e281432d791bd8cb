"""What `eval` and `calibrate` both do first: read the questions, pick the grader, and ask with a progress bar."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from knowsvc.cli.console import notes
from knowsvc.client import Client, connect, remote
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.graders import BY_ALIAS, EXACTLY, Grader, Judge
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import ask_all
from knowsvc.protocol import Json
from knowsvc.settings import Settings

_NO_VERDICT = {"abstention": {"mode": "off", "synthetic": True}}


@asynccontextmanager
async def open_grader(client: Client, name: str | None, model: str | None, url: str | None) -> AsyncIterator[Grader]:
    if name in ("alias", "exact") and (model or url):
        raise KnowsvcError(f"--grader {name} uses no judge: leave out --judge-model and --judge-url")
    if url:
        async with remote(url, Settings.load().judge_api_key, any_api=True) as server:
            # Another kind of server may refuse a field that it doesn't know.
            fields = ({"model": model} if model else {}) | (_NO_VERDICT if await server.is_knowsvc() else {})
            yield Judge(f"judge: {model or url}", server, fields)
    elif model:
        async with connect(None, model) as loaded:
            yield Judge(f"judge: {model}", loaded, _NO_VERDICT)
    elif name == "judge":
        yield Judge("judge: the model itself", client, _NO_VERDICT)
    else:
        yield EXACTLY if name == "exact" else BY_ALIAS


async def ask_with_progress(
    asker: Asker,
    questions: Sequence[Question],
    journals: Path,
    concurrency: int,
    on_row: Callable[[Row], object] = lambda row: None,
) -> tuple[list[Row], Json]:
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn())
    total, done, right = len(questions), 0, 0
    with Progress(*columns, console=notes, disable=not notes.is_terminal) as progress:
        task = progress.add_task("asking", total=total)

        def count(row: Row) -> None:
            nonlocal done, right
            done, right = done + 1, right + row.correct
            progress.update(task, completed=done, description=f"{right / done:.0%} right")
            if not notes.is_terminal and done * 10 // total > (done - 1) * 10 // total:
                notes.print(f"{done} of {total} asked, {right / done:.0%} right")
            on_row(row)

        try:
            return await ask_all(asker, questions, journals, concurrency=concurrency, on_row=count)
        finally:
            if 0 < done < total:
                notes.print(f"{done} rows are saved. The same command goes on from there.")
