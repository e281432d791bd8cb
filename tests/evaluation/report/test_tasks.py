import io
import re

from rich.console import Console

from knowsvc.evaluation.report import compare, summarise, write_report
from knowsvc.evaluation.report.terminal import report_table


def shown(report):
    console = Console(file=io.StringIO(), width=80, color_system=None)
    console.print(report_table(report))
    return console.file.getvalue()


def test_each_task_has_the_figures_of_its_rows_alone(simulate, tmp_path):
    recall, choice = simulate(200), simulate(100, signal=0.5, task="choice", cut_off=True)
    report = write_report(recall + choice, {}, tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    for name, rows in (("recall", recall), ("choice", choice)):
        alone = summarise(rows, {}).overall
        assert report.tasks[name].figures == alone
        figures = [
            getattr(alone.scorers[by], figure).value for figure in ("auroc", "ece") for by in ("final", "logprob")
        ]
        pattern = name + "".join(f".*?{value:.3f}" for value in figures)
        assert re.search(pattern, shown(report))
        assert re.search(pattern, html.partition("By task")[2].partition("</table>")[0], re.DOTALL)
    assert (report.cut_off, report.tasks["choice"].cut_off, report.tasks["recall"].cut_off) == (100, 100, 0)


def test_rows_with_no_grade_or_no_claim_are_counted_apart(simulate, row):
    rows = simulate(100)
    apart = [
        row("a", None, 0.9),
        row("b", False, None, reason="no_claim"),
        row("c", None, None, task="chat", reason="no_claim"),
        row("d", True, 0.1, task="chat"),
    ]
    report = summarise(rows + apart, {})
    assert report.overall == summarise(rows, {}).overall
    assert (report.n, report.ungraded, report.no_claim, report.unscored) == (100, 1, 2, {})
    assert re.search(r"recall +102 +0 +1 +1 .*\n *chat +2 +0 +0 +1 +–", shown(report))
    assert compare(rows + apart, rows + apart).difference.n == 100


def test_a_run_of_chat_alone_reports_its_counts(row, tmp_path):
    report = write_report([row(n, None, None, task="chat", reason="no_claim") for n in range(3)], {}, tmp_path)
    assert (report.n, report.accuracy, report.no_claim) == (0, None, 3)
    assert "there are no figures" in shown(report)
    assert "3 with no claim" in (tmp_path / "report.html").read_text(encoding="utf-8")
