import re

import pytest

from knowsvc.evaluation.report import summarise
from knowsvc.evaluation.report.findings import findings
from knowsvc.evaluation.report.labels import number, percent


def titles(rows):
    return "\n".join(f"{found.tone}: {found.title}" for found in findings(summarise(rows, {})))


def test_a_good_confidence_is_called_good(simulate):
    said = titles(simulate(800, signal=2.5))
    assert said.startswith("good: The confidence tells right answers from wrong ones well")
    for claim in ("If 5% of answers may be wrong", "good: The confidence can be read as a", "good: It does better"):
        assert claim in said


def test_a_constant_gets_no_praise_for_its_ece(row):
    said = titles([row(n, n % 4 == 0, 0.25) for n in range(400)])
    assert said.splitlines() == [
        "bad: Nothing here shows that the confidence beats chance: do not rely on it",
        "bad: At this threshold the flag never says “knows”",
        "bad: No threshold brings errors down to 20%",
    ]


def test_a_flag_that_passes_few_answers_earns_no_tick(row):
    rows = [row(n, n < 50, 0.9 if n < 13 else 0.3) for n in range(100)]
    (flag,) = (found for found in findings(summarise(rows, {})) if "When the flag" in found.title)
    assert (flag.tone, "rests on 13 answers, so it is likely 75% to 100%" in flag.detail) == ("caution", True)


def test_the_suggested_threshold_gives_what_its_row_says(simulate):
    rows = simulate(800, signal=2.5)
    said = " ".join(found.detail for found in findings(summarise(rows, {})))
    threshold, passed = re.search(r"of ([\d.]+) passes (\d+) answers", said).groups()
    assert sum(row.confidence >= float(threshold) for row in rows) == int(passed)


def test_an_inverted_confidence(row):
    assert "higher on wrong answers" in titles([row(n, n < 50, n / 100) for n in range(100)])


def test_few_rows_earn_no_praise(row):
    said = titles([row(n, n >= 10, n / 20) for n in range(20)])
    assert "too few" in said
    assert "good:" not in said


@pytest.mark.parametrize(
    ("rows", "options", "warning"),
    [
        (400, {"bias": 1.5}, "Do not read the confidence as a probability"),
        (400, {"calibrated": False}, "The confidence is not calibrated"),
        (100, {}, "It takes more questions to check the calibration"),
    ],
)
def test_calibration_warnings(simulate, rows, options, warning):
    said = titles(simulate(rows, **options))
    assert f"caution: {warning}" in said
    assert "can be read as a probability" not in said


def test_telling_sets_apart_is_named_as_a_shortcut(row):
    easy = [row(n, n % 5 > 0, 0.8, set="easy") for n in range(50)]
    hard = [row(n, n % 5 == 0, 0.2, set="hard") for n in range(50, 100)]
    assert "only tells easy sets from hard ones" in titles(easy + hard)


def test_unscored_rows_and_echoes_are_counted(row):
    said = titles([row(0, True, None, echo=True), row(1, False, None)])
    assert "2 answers could not be scored" in said
    assert "appears in 1 question" in said


def test_rounding_never_misleads():
    assert [percent(share) for share in (0, 0.004, 0.5, 0.996, 1, None)] == [
        "0%",
        "<1%",
        "50%",
        ">99%",
        "100%",
        "–",
    ]
    assert (number(-1e-9), number(0.04, signed=True)) == ("0.000", "+0.040")
