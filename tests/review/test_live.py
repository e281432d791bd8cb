"""A simulation in which people see only the uncertain answers and the audits, and do not finish either."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import brier_score_loss, roc_auc_score

from knowsvc.review.live import figures
from knowsvc.review.samples import Labelled, Sample
from knowsvc.stats.weighted import share, weighted_figures
from tests.support.audits import SCHEDULES, TRAFFIC, Traffic, coverage, joined

AUDIT_RATE = 0.05


def simulate(seed, overconfidence):
    """The sample, and the true accuracy and ECE. Only answers above the threshold are too sure."""
    rng = np.random.default_rng(seed)
    confidence = rng.random(5000)
    unsure = confidence < 0.5
    correct = rng.random(5000) < confidence - overconfidence * ~unsure
    audited = (rng.random(5000) < AUDIT_RATE) & ~unsure
    resolved = rng.random(5000) < np.where(unsure, 0.4, 0.8)
    labelled = [
        Labelled(correct[row], confidence[row], not unsure[row], "review" if unsure[row] else "audit", AUDIT_RATE)
        for row in np.flatnonzero((unsure | audited) & resolved)
    ]
    truth = {"accuracy": 0.5 - overconfidence / 2, "ece": overconfidence / 2}
    drawn = {("review", AUDIT_RATE): int(unsure.sum()), ("audit", AUDIT_RATE): int(audited.sum())}
    return Sample(labelled, drawn), truth


def covered(runs, kind, figure):
    return np.mean(
        [found[kind][figure]["low"] <= truth[figure] <= found[kind][figure]["high"] for found, truth in runs]
    )


def test_the_weighted_figures_cover_the_true_ones_and_the_unweighted_do_not():
    runs = [(figures(sample), truth) for sample, truth in (simulate(seed, 0.3) for seed in range(20))]
    for figure in ("accuracy", "ece"):
        assert covered(runs, "weighted", figure) >= 0.85
        assert covered(runs, "unweighted", figure) <= 0.1


def test_a_true_calibration_is_not_ruled_out_by_its_own_noise():
    runs = [(figures(sample), truth) for sample, truth in (simulate(seed, 0) for seed in range(10))]
    assert covered(runs, "weighted", "ece") >= 0.9


def test_the_weighted_figures_match_scikit_learn():
    rng = np.random.default_rng(0)
    confidence, weights = rng.random(200).round(1), rng.choice([1.0, 50.0], 200)
    correct = rng.random(200) < confidence
    found = weighted_figures(correct, confidence, confidence >= 0.5, weights)
    assert found.auroc.value == pytest.approx(roc_auc_score(correct, confidence, sample_weight=weights))
    assert found.brier.value == pytest.approx(brier_score_loss(correct, confidence, sample_weight=weights))
    assert sum(each.labels for each in found.reliability) == 200


@pytest.mark.parametrize(("audits", "runs"), [(3, 10), (30, 10), (300, 4)])
def test_each_interval_covers_the_truth_at_any_size(audits, runs):
    found = [coverage(traffic, audits, runs, population=50_000) for traffic in TRAFFIC.values()]
    for name in ("accuracy", "coverage", "error_among_known", "auroc", "ece", "brier", "reliability"):
        held = np.concatenate([kind[name][:, 0] for kind in found if name in kind])
        assert len(held) >= 15 and held.mean() >= 0.9, name


@pytest.mark.parametrize(("marked", "rows"), [(0, 6), (6, 6), (1, 3), (20, 100)])
def test_a_share_of_equal_rows_has_the_exact_interval(marked, rows):
    found = share(np.arange(rows) < marked, np.ones(rows))
    assert (found.low, found.high) == pytest.approx(binomtest(marked, rows).proportion_ci(), abs=0.03)


def test_three_audits_in_perfect_order_prove_nothing():
    labelled = [Labelled(right, 0.2 + 0.7 * right, right, "audit", 0.02) for right in (True, False, False)]
    found = figures(Sample(labelled, {("audit", 0.02): 3}))
    assert found["ready"] == []
    assert (found["weighted"]["auroc"]["value"], found["weighted"]["auroc"]["low"] < 0.5) == (1, True)


def test_each_interval_covers_the_truth_while_the_audit_rate_moves():
    kinds = [TRAFFIC[name] for name in ("a demo", "mostly right", "no reviews")]
    found = [coverage(kind, 150, 12, 50_000, schedule) for kind in kinds for schedule in SCHEDULES.values()]
    for name in ("accuracy", "coverage", "error_among_known", "auroc", "ece", "brier", "reliability"):
        held = np.concatenate([kind[name][:, 0] for kind in found])
        assert held.mean() >= 0.9, name


def test_a_period_with_audits_enough_counts_for_all_its_traffic():
    rng, good, bad = np.random.default_rng(0), Traffic((2, 1), 0, 0, 0), Traffic((2, 1), 0.5, 0, 0)
    week, hour = good.periods(rng, (0.01, 400)), bad.periods(rng, (1, 400))
    alone, together = (figures(sample)["weighted"]["error_among_known"] for sample in (week, joined([week, hour])))
    assert together["value"] == pytest.approx(alone["value"] + 0.005, abs=0.003)


def test_undecided_reviews_hide_only_what_they_can_change():
    sample = Traffic((1, 1), 0, reviewed=1, decided=0).sample(np.random.default_rng(0), 200)
    found = figures(sample)
    weighted = found["weighted"]
    assert found["ready"] == ["coverage", "error_among_known"]
    assert weighted["coverage"]["low"] < 0.5 < weighted["coverage"]["high"] < 0.6
    assert weighted["error_among_known"]["low"] < 0.25 < weighted["error_among_known"]["high"]
    assert (weighted["accuracy"]["value"], weighted["auroc"]["value"], weighted["reliability"]) == (None, None, [])
