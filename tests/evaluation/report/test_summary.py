import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest, norm
from sklearn.metrics import brier_score_loss, roc_auc_score

from knowsvc.errors import DataError
from knowsvc.evaluation.report import Report, compare, summarise
from knowsvc.evaluation.rows import FieldRow


def test_each_scorer_matches_scikit_learn_overall_and_within_sets(simulate):
    rows = simulate(300, sets=("b", "a", "b"))
    report = summarise(rows, {})
    assert list(report.sets) == ["b", "a"]
    for group, part in [(report.overall, rows), (report.sets["a"], rows[1::3])]:
        correct = [row.correct for row in part]
        scores = {
            "final": [row.confidence for row in part],
            "meta": [row.signals["meta_yes"] for row in part],
            "logprob": np.exp([row.signals["mean_logprob"] for row in part]),
        }
        assert (group.n, group.accuracy.value) == (len(part), approx(np.mean(correct)))
        for name, score in scores.items():
            figures = group.scorers[name]
            assert figures.auroc.low < figures.auroc.value < figures.auroc.high
            assert figures.auroc.value == approx(roc_auc_score(correct, score))
            assert figures.brier.value == approx(brier_score_loss(correct, score))
            assert figures.yes_ratio.value == approx(np.mean(np.array(score) >= 0.5))
        gain = roc_auc_score(correct, scores["final"]) - roc_auc_score(correct, scores["logprob"])
        assert group.auroc_gain.value == approx(gain)
    assert summarise(rows[::-1], {}) == report


def test_headline_takes_d_prime_from_knows_and_keeps_unscored_rows(row):
    rows = [
        row(0, True, 0.9, knows=True, echo=True),
        row(1, True, 0.8, knows=False, calibrated=False),
        row(2, True, None, reason="empty_answer", calibrated=False),
        row(3, False, 0.85, knows=True),
        row(4, False, 0.6, knows=False),
    ]
    report = summarise(rows, {"model": "m"})
    assert (report.format, report.n, report.accuracy, report.auroc) == (1, 5, 0.6, 0.5)
    assert report.d_prime == approx(norm.ppf(1 / 3))
    assert report.ece == approx((0.1 + 0.2 + 1 + 0.85 + 0.6) / 5)
    assert (report.unscored, report.uncalibrated, report.echoes) == ({"empty_answer": 1}, 1, 1)
    assert (list(report.overall.scorers), report.overall.auroc_gain, report.sets) == (["final"], None, {})


@pytest.mark.parametrize(("right", "count"), [(5, 5), (0, 12), (11, 12), (30, 30)])
def test_a_share_of_few_rows_has_its_exact_interval(row, right, count):
    rows = []
    for n in range(count):
        leaf = FieldRow(path="/total", confidence=0.9, correct=n < right)
        rows.append(row(n, n < right, 0.9, knows=True, set="few", fields=[leaf]))
    report, exact = summarise(rows, {}), binomtest(right, count).proportion_ci()
    final = report.sets["few"].scorers["final"]
    for share in (report.overall.accuracy, final.alignment, compare(rows, rows).b.accuracy):
        assert (share.low, share.high) == approx(exact)
    assert (1 - final.yes_failure.high, 1 - final.yes_failure.low) == approx(exact)
    assert report.fields.paths["/total"].accuracy == report.overall.accuracy


def test_repeats_of_a_question_do_not_narrow_the_interval_of_its_leaves(row):
    def accuracy(repeats):
        rows = []
        for n in range(20):
            leaves = [FieldRow(path=path, confidence=0.9, correct=n % 2 == 0) for path in ("/total", "/date")]
            rows += [row(f"{n}{repeat}", n % 2 == 0, 0.9, fields=leaves) for repeat in repeats]
        return summarise(rows, {}).fields.overall.accuracy

    assert accuracy(["", "-2", "-3"]) == accuracy([""])


def test_the_leaves_of_stored_labels_are_each_a_question_of_their_own(row):
    leaves = [FieldRow(path="/total", confidence=0.9, correct=True)]
    rows = [row(f"chatcmpl-{n:x}:0", True, 0.9, fields=leaves) for n in range(20)]
    report = summarise(rows, {})
    assert report.fields.overall.accuracy == report.overall.accuracy


def test_thresholds_and_what_could_be_automated(row):
    rows = [row(n, True, 0.9) for n in range(30)] + [row(n, n < 35, 0.6) for n in range(30, 40)]
    report = summarise(rows + [row(n, False, 0.1) for n in range(40, 100)], {})
    cuts = {cut.threshold: cut for cut in report.thresholds}
    assert [(cuts[at].coverage, cuts[at].error.value) for at in (0, 0.6, 0.9, 0.95)] == [
        (1, 0.65),
        (0.4, 0.125),
        (0.3, 0),
        (0, None),
    ]
    assert cuts[0.9].error.high == approx(1 - 0.025 ** (1 / 30))
    assert {target: cut.threshold for target, cut in report.automation.items()} == {
        0.05: 0.9,
        0.1: 0.9,
        0.2: 0.6,
    }


def test_a_reply_that_claims_nothing_passes_every_threshold_as_it_does_when_served(row):
    claims = [row(n, True, 0.9123456789012345) for n in range(30)] + [row(n, False, 0.1) for n in range(30, 80)]
    talk = [row(n, None, None, task="chat", reason="no_claim") for n in range(80, 98)]
    missed = [row(n, False, None, reason="no_claim") for n in (98, 99)]
    report = summarise(claims + talk + missed, {})
    cuts = {cut.threshold: cut for cut in report.thresholds}
    assert [(cuts[at].coverage, cuts[at].error.value) for at in (0.5, 0.95)] == [(0.5, 2 / 32), (0.2, 1)]
    assert (report.automation[0.05], report.automation[0.1].threshold) == (None, 0.91)


def test_idk_alignments_go_by_the_direct_answer(row):
    cases = [(True, False, 0.9), (False, True, 0.1), (False, True, 0.9), (True, True, 0.9)]
    rows = [
        row(n, correct, 0.5, idk_declined=declined, idk_correct=not declined, signals={"meta_yes": meta})
        for n, (correct, declined, meta) in enumerate(cases)
    ]
    idk = summarise([*rows, row("not run", True, 0.5)], {}).overall.idk
    figures = (idk.accuracy, idk.declined, idk.alignment, idk.all_alignment)
    assert (idk.n, *(figure.value for figure in figures)) == (4, 0.25, 0.75, 0.75, 0.5)


def test_no_rows():
    with pytest.raises(DataError, match="no rows"):
        summarise([], {})


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.booleans(),
            st.none() | st.floats(0, 1),
            st.sampled_from([None, "a", "b"]),
            st.fixed_dictionaries({}, optional={"meta_yes": st.floats(0, 1), "mean_logprob": st.floats()}),
        ),
        min_size=1,
        max_size=25,
    )
)
def test_any_rows_give_strict_json_that_reads_back(row, cases):
    rows = [row(n, right, score, set=name, signals=signals) for n, (right, score, name, signals) in enumerate(cases)]
    report = summarise(rows, {})
    assert Report.model_validate_json(json.dumps(report.model_dump(), allow_nan=False)) == report
    assert sum(group.n for group in report.sets.values()) in (0, len(rows))
