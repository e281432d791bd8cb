"""Writes `rows.jsonl`, `report.json`, and `report.html`: one file that needs no network."""

import functools
import heapq
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from knowsvc.common.files import PRIVATE, replacing
from knowsvc.evaluation.report import labels
from knowsvc.evaluation.report.charts import charts
from knowsvc.evaluation.report.findings import findings
from knowsvc.evaluation.report.groups import RowArrays
from knowsvc.evaluation.report.schema import Report
from knowsvc.evaluation.report.summary import summarise
from knowsvc.evaluation.rows import Row

ROWS = "rows.jsonl"
# These keep the page small, however many rows there are.
_MISTAKES = 15
_SETS = 30


def write_report(rows: Sequence[Row], about: dict[str, Any], out: Path) -> Report:
    """Summarise the rows into the folder `out`, which is made if need be. Its last report stays until this is whole."""
    report = summarise(rows, about)
    page = _page(report, [row for row in rows if row.is_measured])
    out.mkdir(parents=True, exist_ok=True)
    with (
        replacing(out / "report.json") as figures_draft,
        replacing(out / "report.html", PRIVATE) as page_draft,
        replacing(out / ROWS, PRIVATE) as rows_draft,
    ):
        figures_draft.write_text(report.model_dump_json(indent=2) + "\n", encoding="utf-8")
        page_draft.write_text(page, encoding="utf-8", errors="replace")
        with rows_draft.open("w", encoding="utf-8") as file:
            file.writelines(row.model_dump_json(exclude={"states", "claims"}) + "\n" for row in rows)
    return report


@functools.cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("knowsvc.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["labels"] = labels
    environment.filters |= {"number": labels.number, "percent": labels.percent, "excerpt": labels.excerpt}
    return environment.get_template("report.html")


def _page(report: Report, rows: Sequence[Row]) -> str:
    mistakes = (row for row in rows if not row.correct and row.confidence is not None)
    return _template().render(
        report=report,
        findings=findings(report),
        charts=charts(RowArrays(rows)) if rows else None,
        sets=list(report.sets.items())[:_SETS],
        mistakes=heapq.nlargest(_MISTAKES, mistakes, key=lambda row: (row.confidence, row.key)),
    )
