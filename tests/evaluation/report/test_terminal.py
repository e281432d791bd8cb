import io
import re

from rich.console import Console

from knowsvc.evaluation.report import compare, summarise
from knowsvc.evaluation.report.terminal import comparison_table, report_table

NAMES = ("[/bold]\x1b[2J\n:smile:", "北京" * 30)


def shown(renderable, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(renderable)
    return console.file.getvalue()


def test_report_fits_80_columns_at_its_widest(simulate):
    rows = simulate(200, sets=NAMES, idk_declined=True, idk_correct=False)
    # Flipping the grades makes every d′ and both its bounds negative: the widest cells there are.
    report = summarise([row.model_copy(update={"correct": not row.correct}) for row in rows], {})
    text = shown(report_table(report))
    assert text == shown(report_table(report), width=200)
    assert re.search(rf"AUROC +{report.auroc:.3f} \[", text)
    assert "[/bold] [2J :s…" in text
    assert "IDK alignment" in text


def test_report_of_many_tiny_sets(row):
    text = shown(report_table(summarise([row(n, True, 0.5, set=f"s{n}") for n in range(13)], {})))
    assert re.search(r"AUROC +–", text)
    assert "The 12 largest of 13 sets" in text


def test_comparison_marks_real_changes_and_counts_unpaired_rows(simulate):
    table = comparison_table(compare(simulate(200, bias=2), simulate(200)[1:]), NAMES)
    text = shown(table)
    assert text == shown(table, width=200)
    assert re.search(r"Accuracy +(\S+) +\1 +\+0.000 \[\+0.000 to \+0.000\] ", text)
    assert re.search(r"ECE +\S+ +\S+ +-0.\d+ \[.*\]\*", text)
    assert "199 paired questions" in text
    assert "1 question that only [/bold]" in text
