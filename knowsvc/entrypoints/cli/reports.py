"""An evaluation's folder: fill it, read it back, and compare two."""

from collections.abc import Sequence
from pathlib import Path

from knowsvc.common.files import replacing
from knowsvc.entrypoints.cli.console import notes, out
from knowsvc.entrypoints.cli.tallying import ask_with_progress
from knowsvc.errors import DataError, KnowsvcError
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import read_rows
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.report import compare, write_report
from knowsvc.evaluation.report.page import ROWS
from knowsvc.evaluation.report.terminal import comparison_table, report_table
from knowsvc.evaluation.rows import FailedRowsError, Row, failures
from knowsvc.evaluation.split import question_hash
from knowsvc.evaluation.suite import Suite
from knowsvc.protocol import Json
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings

SUITE = "suite"
_UNSHOWN = ("model_key", "states", "check", "no_thinking")


async def report_run(
    asker: Asker, data: Sequence[str], questions: Sequence[Question] | Suite, folder: Path, concurrency: int
) -> list[Row]:
    path = folder / ROWS
    for source in data:
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise DataError(f"The report would overwrite {source}: give another --out")
    rows, about = await ask_with_progress(asker, questions, folder / "saved", concurrency)
    return report_rows(rows, about, data, folder)


def report_rows(rows: list[Row], about: Json, data: Sequence[str], folder: Path) -> list[Row]:
    facts = {name: value for name, value in about.items() if value and name not in _UNSHOWN}
    names = ", ".join(Path(source).name for source in data)
    out.print(report_table(write_report(rows, {"data": names, **facts}, folder)), soft_wrap=False)
    _warn_of_seen(rows, about["release"], is_suite=list(data) == [SUITE])
    out.print(f"Report: {folder / 'report.html'}")
    return rows


def read_run(report: Path) -> list[Row]:
    """`report` is a report's folder, or any file in it."""
    folder = report.parent if report.is_file() else report
    path = report if report.suffix == ".jsonl" else folder / ROWS
    if not path.is_file():
        raise DataError(f"{report} is no report: there is no {path}. To compare two releases, also give DATA")
    return list(read_rows(path))


def compare_runs(names: tuple[str, str], runs: Sequence[Sequence[Row]], folder: Path | None) -> None:
    comparison = compare(*runs)
    out.print(comparison_table(comparison, names), soft_wrap=False)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / "comparison.json") as draft:
            draft.write_text(comparison.model_dump_json(indent=1), encoding="utf-8")
        out.print(f"Comparison: {folder / 'comparison.json'}")


def check_finished(runs: Sequence[Sequence[Row]]) -> None:
    """Raises `FailedRowsError` where the reports that were written lack rows that another try may give."""
    if failed := failures([row for run in runs for row in run]):
        raise FailedRowsError(f"{failed}. To try them again, repeat the command that asked them")


def _warn_of_seen(rows: Sequence[Row], release: str, *, is_suite: bool) -> None:
    try:
        opened = Registry(Settings.load().home).open(release)
        seen = opened.questions()
    except KnowsvcError:
        return  # It is `base`, or lives in another machine's home.
    if is_suite and opened.calibration.from_suite:
        notes.print(
            f"Release {release} was fitted on the suite's templates, so the figures flatter it.", style="yellow"
        )
    hashes = seen.fitted | seen.trained
    if count := sum(question_hash(row.question) in hashes for row in rows):
        notes.print(
            f"Release {release} learnt from {count} of these questions, so the figures flatter it.", style="yellow"
        )
