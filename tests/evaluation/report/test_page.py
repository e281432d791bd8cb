import json
import re
from html import unescape

import pytest

from knowsvc.evaluation.report import write_report
from knowsvc.evaluation.report.charts import charts
from knowsvc.evaluation.report.groups import RowArrays

MARKUP = '<script>alert("x")</script> $\\frac$ {{ 7*7 }} `北京'


def page(rows, out, **about):
    write_report(rows, about, out)
    return (out / "report.html").read_text(encoding="utf-8")


def test_writes_the_figures_and_a_page_that_needs_no_network(simulate, tmp_path):
    rows, out = (
        simulate(200, sets=("a", "b"), idk_declined=False, idk_correct=True),
        tmp_path / "new" / "eval",
    )
    html = page(rows, out, model="tiny", data=tmp_path)
    saved = json.loads((out / "report.json").read_text(encoding="utf-8"))
    assert (saved["format"], saved["n"], saved["about"]) == (1, 200, {"model": "tiny", "data": str(tmp_path)})
    for figure in ("accuracy", "d_prime", "auroc", "ece"):
        assert f"<dd>{saved[figure]:.3f}<" in html
    assert (html.count("<svg"), html.count("IDK alignment")) == (4, 3)
    assert not re.search(r'https?:|src=|@import|href="[^#]|url\([^#]', html)
    ids = re.findall(r' id="([^"]+)"', html)
    assert len(ids) == len(set(ids))

    wrong = sorted((row for row in rows if not row.correct), key=lambda row: -row.confidence)
    assert re.findall(r"Question \d+\?", html) == [row.question for row in wrong[:15]]


def test_users_text_stays_text(row, tmp_path):
    rows = [
        row(0, False, 0.9, question=MARKUP, answer=MARKUP, answers=[MARKUP], set=MARKUP),
        row(1, True, None, reason=MARKUP.replace("`", "")),
        row(2, True, 0.5),
    ]
    html = page(rows, tmp_path, model=MARKUP)
    assert "<script" not in html
    assert unescape(html).count(MARKUP) == 8


@pytest.mark.parametrize(("correct", "confidence"), [(True, 1.0), (False, None)])
def test_one_row(row, tmp_path, correct, confidence):
    html = page([row(0, correct, confidence)], tmp_path)
    assert "Needs both right and wrong answers" in html
    assert "No scored answer was wrong" in html
    assert not re.search(r"\b(nan|None)\b", html)


def test_long_texts_and_many_sets_keep_the_page_small(row, tmp_path):
    question = "Context. " * 10_000 + "Who wrote it?"
    html = page([row(n, False, 0.5, question=question, set=f"set {n}") for n in range(100)], tmp_path)
    assert len(html) < 200_000
    assert "Who wrote it?" in html
    assert "30 largest of 100 sets" in html


def test_charts_do_not_grow_with_the_rows(simulate):
    assert sum(map(len, charts(RowArrays(simulate(20_000))).values())) < 100_000
