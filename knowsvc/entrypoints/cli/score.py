"""`knowsvc score`."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knowsvc.entrypoints.cli import options
from knowsvc.entrypoints.cli.console import notes
from knowsvc.entrypoints.cli.console import out as results
from knowsvc.errors import KnowsvcError

if TYPE_CHECKING:
    from knowsvc.evaluation.questions import Columns

_MOST_BAD_ROWS_SHOWN = 100


@options.with_columns("question", "response", "context")
def score(
    file: Annotated[Path, typer.Argument(help="Logged chats, pairs of request and response, or an export.")],
    out: Annotated[Path, typer.Option(help="The rows with their verdicts: a .jsonl or a .csv file.")],
    url: options.Url = None,
    model: options.Model = None,
    profile: options.Profile = None,
    concurrency: options.Concurrency = 32,
    *,
    columns: "Columns",
) -> None:
    """Give each logged reply its verdict, and show those that most need a look. A stopped run goes on."""
    from knowsvc.entrypoints.cli.progress import phase
    from knowsvc.entrypoints.connecting import connect
    from knowsvc.entrypoints.scoring.log import Log
    from knowsvc.entrypoints.scoring.scored_file import format_for, open_scored
    from knowsvc.entrypoints.scoring.scorer import LogScorer
    from knowsvc.entrypoints.scoring.summary import Summary
    from knowsvc.evaluation.questions.records import FileRecord
    from knowsvc.evaluation.report.labels import count, excerpt

    if out.exists() and file.exists() and out.samefile(file):
        raise KnowsvcError("--out is the log itself: give another file")
    columns = replace(columns, logged=True)
    log = Log(file, columns)
    summary = Summary(columns)
    notes.print(f"Read {count(log.rows, 'row')} of {excerpt(file)}. The first reply:")
    notes.print(f"  Asked  {excerpt(log.first_reply.question)}\n  Said   {excerpt(log.first_reply.text)}")

    async def score_from(first: FileRecord) -> None:
        async with connect(url, model, profile) as client:
            rows = LogScorer(client, columns, concurrency).in_order(chain([first], records))
            with phase("Scoring", log.rows) as show:
                async with aclosing(rows):
                    async for record, outcome in rows:
                        scored.add(record, outcome)
                        summary.add(record, outcome)
                        if outcome.error and summary.bad <= _MOST_BAD_ROWS_SHOWN:
                            notes.print(excerpt(outcome.error), style="yellow")
                        show(summary.rows, summary.known_share)

    records, waiting = log.records(), None
    with open_scored(out, format_for(out, log.names)) as scored:
        for record in records:
            if (earlier := scored.earlier(record)) is None:
                waiting = record
                break
            summary.add(record, earlier)
        scored.check_end()
        if summary.rows:
            notes.print(f"{out} has {count(summary.rows, 'row')} already. To score those again, remove it.")
        try:
            if waiting:
                asyncio.run(score_from(waiting))
        finally:
            if 0 < summary.rows < log.rows:
                notes.print(f"{summary.rows:,} rows are saved. The same command goes on from there.")
    results.print(f"\n{out} has {count(summary.rows, 'row')}:")
    for line in summary.lines():
        results.print(line)
    if summary.bad == summary.rows:
        raise KnowsvcError(f"No row could be scored. Mend the cause, and remove {out}")
