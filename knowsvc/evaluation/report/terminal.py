"""A report and a comparison as tables that fit 80 columns."""

from rich import box
from rich.console import Group as Stack
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from knowsvc.evaluation.report.findings import findings
from knowsvc.evaluation.report.labels import (
    FAITHFUL_FIGURES,
    FIGURES,
    IDK_FIGURES,
    SCORERS,
    UNDEFINED,
    Caption,
    count,
    interval,
    number,
)
from knowsvc.evaluation.report.schema import Comparison, FieldsReport, Group, Report
from knowsvc.stats.bootstrap import Estimate

_SETS = 12
_NAME_WIDTH = 15
_KEY = f"""Higher is better: {", ".join(label.name for label in FIGURES.values() if label.better > 0)}.
Lower is better: {", ".join(label.name for label in FIGURES.values() if label.better < 0)}.
Brackets hold 95% intervals; * marks a difference whose interval excludes 0."""
_TONES = {"good": "green", "caution": "yellow", "bad": "red"}


def report_table(report: Report) -> RenderableType:
    overall = report.overall
    parts: list[RenderableType] = []
    if report.n:
        headline = Text.assemble(f"{count(report.n, 'question')}, accuracy ", _cell(overall.accuracy))
        parts += [headline, "", _figures(overall), ""]
    parts += [_task_counts(report), ""]
    if sum(task.figures is not None for task in report.tasks.values()) > 1:
        parts += [_task_figures(report), ""]
    if len(report.sets) > 1:
        parts += [_sets(report), ""]
    if report.fields:
        parts += [_fields(report.fields), ""]
    if overall.auroc_gain:
        parts.append(Text.assemble("AUROC over mean logprob: ", _change(overall.auroc_gain, better=1)))
    for figures, labels in ((overall.idk, IDK_FIGURES), (overall.faithful, FAITHFUL_FIGURES)):
        if figures:
            for figure, label in labels.items():
                parts.append(Text.assemble(f"{label.name}: ", _cell(getattr(figures, figure))))
    parts.append(Text(f"{_KEY}\n", style="dim"))
    parts += [Text.assemble(("• ", _TONES[found.tone]), f"{found.title}.") for found in findings(report)]
    return Stack(*parts)


def comparison_table(comparison: Comparison, names: tuple[str, str]) -> RenderableType:
    a, b, change = comparison.a, comparison.b, comparison.difference
    first, second = map(_name, names)
    table = _table("", first, second, "Change")
    table.add_row("Accuracy", number(a.accuracy.value), number(b.accuracy.value), _change(change.accuracy, 1))

    def section(title: str, labels: dict[str, Caption], *sides: object) -> None:
        table.add_section()
        table.add_row(title, style="bold")
        for figure, label in labels.items():
            *values, difference = (getattr(side, figure) for side in sides)
            table.add_row(label.name, *(number(each.value) for each in values), _change(difference, label.better))

    for scorer in change.scorers:
        section(SCORERS[scorer], FIGURES, *(run.scorers[scorer] for run in (a, b, change)))
    if change.faithful:
        section("Own belief", FAITHFUL_FIGURES, *(run.faithful for run in (a, b, change)))
    notes = ["Change is the second minus the first.", _KEY]
    for name, rows in ((first, comparison.only_a), (second, comparison.only_b)):
        if rows:
            notes.append(f"Left out: {count(rows, 'question')} that only {name} has.")
    if comparison.without_verdict:
        notes.append(f"In either run, {count(comparison.without_verdict, 'question')} went unanswered or failed.")
    return Stack(Text(count(change.n, "paired question")), "", table, "", Text("\n".join(notes), style="dim"))


def _figures(group: Group) -> Table:
    table = _table("", *(SCORERS[scorer] for scorer in group.scorers))
    for figure, label in FIGURES.items():
        table.add_row(label.name, *(_cell(getattr(each, figure)) for each in group.scorers.values()))
    return table


def _task_counts(report: Report) -> Table:
    columns = {"Rows": "rows", "Cut off": "cut_off", "Ungraded": "ungraded", "No claim": "no_claim"}
    if report.unanswered:
        columns["Unanswered"] = "unanswered"
    if report.failed:
        columns["Failed"] = "failed"
    table = _table("Task", *columns, "Accuracy")
    for name, task in report.tasks.items():
        counts = (f"{getattr(task, field):,}" for field in columns.values())
        table.add_row(name, *counts, _cell(task.figures.accuracy) if task.figures else UNDEFINED)
    return table


def _task_figures(report: Report) -> Table:
    table = _table("Task", "AUROC", "Logprob's", "ECE", "Logprob's")
    for name, task in report.tasks.items():
        if task.figures:
            final = task.figures.scorers["final"]
            logprob = task.figures.scorers.get("logprob")
            auroc = number(logprob.auroc.value) if logprob else UNDEFINED
            ece = number(logprob.ece.value) if logprob else UNDEFINED
            table.add_row(name, _cell(final.auroc), auroc, _cell(final.ece), ece)
    return table


def _sets(report: Report) -> Table:
    table = _table("Set", "Rows", "Accuracy", "Final AUROC", "Meta", "Logprob")
    for name, group in list(report.sets.items())[:_SETS]:
        baselines = (group.scorers.get("meta"), group.scorers.get("logprob"))
        table.add_row(
            _name(name),
            f"{group.n:,}",
            number(group.accuracy.value),
            _cell(group.scorers["final"].auroc),
            *(number(figures.auroc.value) if figures else UNDEFINED for figures in baselines),
        )
    if len(report.sets) > _SETS:
        table.caption = f"The {_SETS} largest of {len(report.sets):,} sets; report.json has all."
    return table


def _fields(fields: FieldsReport) -> Table:
    table = _table("Field", "Values", "Accuracy", "Confidence", "AUROC", "ECE")
    for path, each in [("All fields", fields.overall), *list(fields.paths.items())[:_SETS]]:
        shares = (number(each.accuracy.value), number(each.confidence.value))
        table.add_row(_name(path), f"{each.n:,}", *shares, _cell(each.auroc), number(each.ece.value))
    if fields.path_count > _SETS:
        table.caption = f"The {_SETS} commonest of {fields.path_count:,} fields; report.html has more."
    return table


def _table(*headers: str | Text) -> Table:
    return Table(*map(Column, headers), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))


def _cell(estimate: Estimate) -> Text:
    bounds = "" if estimate.low is None else f" [{estimate.low:z.2f},{estimate.high:z.2f}]"
    return Text.assemble(number(estimate.value), (bounds, "dim"))


def _change(estimate: Estimate, better: int) -> Text:
    side = estimate.side_of(0)
    bounds = interval(estimate, signed=True)
    return Text.assemble(
        (number(estimate.value, signed=True), {1: "green", 0: "", -1: "red"}[side * better]),
        (f" [{bounds}]" if bounds else "", "dim"),
        "*" if side else "",
    )


def _name(name: str) -> Text:
    """A user's text, with no markup or control codes, cut to fit its column."""
    text = Text("".join(character if character.isprintable() else " " for character in name))
    text.truncate(_NAME_WIDTH, overflow="ellipsis")
    return text
