"""What `eval` and `calibrate` both do first: read the questions, pick the grader, and ask with a progress bar."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from knowsvc.common.client import Client, remote
from knowsvc.entrypoints.cli.console import notes
from knowsvc.entrypoints.cli.progress import phase
from knowsvc.entrypoints.cli.reading import warn_of_doubts
from knowsvc.entrypoints.connecting import connect
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.agreement import ENTAILMENT_MODEL, Agreement, Entailment, Judged, Overlap
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.graders import BUILT_IN, Grader, Judge
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.runner import ask_all
from knowsvc.protocol import Json
from knowsvc.settings import Settings

_NO_VERDICT = {"abstention": {"mode": "off", "synthetic": True}}


@asynccontextmanager
async def open_grader(
    client: Client | None, name: str | None, model: str | None, url: str | None
) -> AsyncIterator[Grader]:
    if name in BUILT_IN and (model or url):
        raise KnowsvcError(f"--grader {name} uses no judge: leave out --judge-model and --judge-url")
    if url or model:
        async with _open_judge(model, url) as judge:
            yield judge
    elif name == "judge":
        if client is None:
            raise KnowsvcError("--grader judge needs --judge-model, or --judge-url")
        yield Judge("judge: the model itself", client, _NO_VERDICT)
    else:
        yield BUILT_IN[name or "auto"]


@asynccontextmanager
async def open_agreement(name: str, model: str | None, url: str | None) -> AsyncIterator[Agreement]:
    if name == "overlap":
        if model or url:
            raise KnowsvcError("--agreement overlap uses no model: give --agreement entailment or judge")
        yield Overlap()
    elif name == "entailment":
        if url:
            raise KnowsvcError("--agreement-url is for --agreement judge: an entailment model is loaded here")
        yield Entailment(model or ENTAILMENT_MODEL, Settings.load().device)
    elif model or url:
        async with _open_judge(model, url) as judge:
            yield Judged(judge)
    else:
        raise KnowsvcError("--agreement judge needs --agreement-model, or --agreement-url")


@asynccontextmanager
async def _open_judge(model: str | None, url: str | None) -> AsyncIterator[Judge]:
    if url:
        async with remote(url, Settings.load().judge_api_key, any_api=True) as server:
            # Another kind of server may refuse a field that it doesn't know.
            fields = ({"model": model} if model else {}) | (_NO_VERDICT if await server.is_knowsvc() else {})
            yield Judge(f"judge: {model or url}", server, fields)
    else:
        async with connect(None, model) as loaded:
            yield Judge(f"judge: {model}", loaded, _NO_VERDICT)


async def ask_with_progress(
    asker: Asker,
    questions: Sequence[Question],
    journals: Path,
    concurrency: int,
    on_row: Callable[[Row], object] = lambda row: None,
) -> tuple[list[Row], Json]:
    total, done, ungraded, grades = len(questions), 0, 0, Counter[bool | None]()
    with phase("Asking", total) as show:

        def count(row: Row) -> None:
            nonlocal done, ungraded
            done += 1
            ungraded += row.correct is None and row.task != "chat"
            grades[row.correct] += 1
            show(done, f"{grades[True] / max(done - grades[None], 1):.0%} right")
            on_row(row)

        try:
            rows, about = await ask_all(asker, questions, journals, concurrency=concurrency, on_row=count)
        finally:
            if ungraded:
                notes.print(f"{ungraded} of {done} replies could not be graded, and are left out.")
            if 0 < done < total:
                notes.print(f"{done} rows are saved. The same command goes on from there.")
    warn_of_doubts(questions, rows)
    return rows, about
