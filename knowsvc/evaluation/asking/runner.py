"""Ask many questions at once, saving each row as it comes, so that an interrupted run goes on where it stopped."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from knowsvc import __version__
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.files import append_line, open_lines
from knowsvc.common.identity import digest
from knowsvc.errors import DataError, KnowsvcError
from knowsvc.evaluation.asking.asker import Asker, question_key
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import Json
from knowsvc.signals.base import SIGNALS_VERSION

CONCURRENCY = 64
_T = TypeVar("_T")


async def ask_all(
    asker: Asker,
    questions: Sequence[Question],
    journals: Path,
    *,
    concurrency: int = CONCURRENCY,
    on_row: Callable[[Row], None] = lambda row: None,
) -> tuple[list[Row], Json]:
    """The rows in the questions' order, and the facts of the run. Each distinct run has a file in `journals`."""
    about = await asker.facts()
    release = about["release"]
    journal = journals / f"{digest(json.dumps([about, __version__, SIGNALS_VERSION, META_PROMPTS]))}.jsonl"
    keyed = dict(zip(row_keys(questions), questions, strict=True))
    saved = await asyncio.to_thread(_recover, journal)
    # A recording is the better copy, and a saved row would keep its answer out of a new one.
    rows = {row.key: row for row in saved if row.key in keyed and not asker.records_to}
    for key, row in rows.items():
        row.set = keyed[key].set
        on_row(row)
    waiting = (key for key in keyed if key not in rows)

    async def work() -> None:
        for key in waiting:
            row = rows[key] = await asker.ask(keyed[key], key, release)
            if row.release != release:
                raise KnowsvcError(f"Release {row.release} replaced {release} during the run: run it again")
            if row.is_kept and not asker.records_to:
                append_line(journal, row.model_dump_json(exclude_defaults=True).encode())
            on_row(row)

    await together(work() for _ in range(concurrency))
    return [rows[key] for key in keyed], about


async def together(work: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """The results in order. The first failure cancels the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


def read_rows(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield Row.model_validate_json(line)
            except ValidationError as error:
                first = error.errors()[0]
                cause = " ".join([*map(str, first["loc"]), first["msg"]])
                raise DataError(f"{path}, line {number} is not a row from `knowsvc eval`: {cause}") from None


def row_keys(questions: Iterable[Question]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for key in map(question_key, questions):
        seen[key] += 1
        yield key if seen[key] == 1 else f"{key}-{seen[key]}"


def _recover(journal: Path) -> list[Row]:
    """The saved rows that need no asking again. A damaged line only costs its question another request."""
    journal.parent.mkdir(parents=True, exist_ok=True)
    open_lines(journal)
    rows = []
    with journal.open("rb") as file:
        for line in file:
            with suppress(ValidationError):
                rows.append(Row.model_validate_json(line))
    return [row for row in rows if row.is_kept]
