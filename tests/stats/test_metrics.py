import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import norm
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss, precision_score, roc_auc_score, roc_curve

from knowsvc.stats import metrics
from knowsvc.stats.tally import Ranking
from tests.support import figures

SCORE_FIGURES = (metrics.auroc, figures.ece, figures.brier, figures.aurc)
FLAG_FIGURES = (
    metrics.d_prime,
    figures.alignment,
    figures.yes_ratio,
    figures.yes_failure,
    figures.no_failure,
)

quick = settings(derandomize=True, max_examples=50, deadline=None)
tied_rows = st.lists(st.tuples(st.booleans(), st.integers(0, 16).map(lambda n: n / 16)), min_size=1, max_size=60)


def columns(rows):
    return map(np.array, zip(*rows, strict=True))


def simulate(rows, decimals):
    rng = np.random.default_rng(rows)
    score = rng.random(rows).round(decimals)
    return rng.random(rows) < score**2, score


@pytest.mark.parametrize(("rows", "decimals"), [(1000, 12), (507, 12), (333, 1), (7, 12)])
def test_scores_match_scikit_learn(rows, decimals):
    correct, score = simulate(rows, decimals)
    assert metrics.auroc(correct, score) == approx(roc_auc_score(correct, score))
    assert figures.brier(correct, score) == approx(brier_score_loss(correct, score))
    curve = roc_curve(correct, score, drop_intermediate=False)
    np.testing.assert_allclose(metrics.roc(correct, score), curve[:2])

    accuracy, confidence = calibration_curve(correct, score, n_bins=10, strategy="quantile")
    sizes, *means = zip(*metrics.reliability(correct, score), strict=True)
    np.testing.assert_allclose(means, [confidence, accuracy])
    assert sum(sizes) == rows
    assert figures.ece(correct, score) == approx(np.average(abs(accuracy - confidence), weights=sizes))


def test_flags_match_scikit_learn_and_scipy():
    correct, score = simulate(500, 12)
    yes = score >= 0.5
    assert metrics.d_prime(correct, yes) == approx(norm.ppf(yes[correct].mean()) - norm.ppf(yes[~correct].mean()))
    assert figures.alignment(correct, yes) == approx(accuracy_score(correct, yes))
    assert figures.yes_ratio(correct, yes) == approx(yes.mean())
    assert figures.yes_failure(correct, yes) == approx(1 - precision_score(correct, yes))
    assert figures.no_failure(correct, yes) == approx(1 - precision_score(~correct, ~yes))


def test_d_prime_corrects_only_rates_of_zero_or_one():
    correct = [1, 1, 1, 1, 0, 0, 0, 0, 0]
    assert metrics.d_prime(correct, [1, 1, 1, 1, 1, 0, 0, 0, 0]) == approx(norm.ppf(4.5 / 5) - norm.ppf(1 / 5))
    assert metrics.d_prime(correct, correct) == approx(norm.ppf(4.5 / 5) - norm.ppf(0.5 / 6))


@pytest.mark.parametrize(
    ("correct", "yes", "expected"),
    [
        ([1, 0, 0, 0], [1, 1, 1, 1], [None, 0.25, 1, 0.75, None]),
        ([1, 0, 0, 0], [0, 0, 0, 0], [None, 0.75, 0, None, 0.25]),
        ([1, 1, 1, 1], [1, 0, 0, 0], [None, 0.25, 0.25, 0, 1]),
        ([0], [1], [None, 0, 1, 1, None]),
        ([], [], [None] * 5),
    ],
    ids=["always Yes", "never Yes", "all correct", "one row", "no rows"],
)
def test_flags_at_the_edges(correct, yes, expected):
    assert [figure(correct, yes) for figure in FLAG_FIGURES] == expected


@pytest.mark.parametrize(
    ("correct", "score", "expected"),
    [
        ([1] * 5 + [0] * 15, [0.25] * 20, [0.5, 0, 0.1875, 0.75]),
        ([1, 1], [0.5, 1], [None, 0.25, 0.125, 0]),
        ([0], [0.75], [None, 0.75, 0.5625, 1]),
        ([], [], [None] * 4),
    ],
    ids=["constant", "all correct", "one row", "no rows"],
)
def test_scores_at_the_edges(correct, score, expected):
    assert [figure(correct, score) for figure in SCORE_FIGURES] == expected


def test_risk_coverage_worked_example():
    correct, score = [1, 0, 1, 0], [0.9, 0.6, 0.6, 0.1]
    expected = [[0.9, 0.6, 0.1], [0.25, 0.75, 1], [0, 1 / 3, 0.5]]
    np.testing.assert_allclose(metrics.risk_coverage(correct, score), expected)
    assert figures.aurc(correct, score) == approx((0 + 1 / 3 + 1 / 3 + 0.5) / 4)
    assert metrics.roc([1, 1], [0.2, 0.4]) is None


@pytest.mark.parametrize("rows", [100, 300])
def test_ece_by_chance_is_what_a_calibrated_score_shows(rows):
    rng = np.random.default_rng(0)
    score = rng.random(rows)
    seen = np.mean([figures.ece(rng.random(rows) < score, score) for _ in range(300)])
    assert metrics.ece_by_chance(score) == approx(seen, rel=0.05)


@pytest.mark.parametrize(("score", "complaint"), [([0.5], "one value per row"), ([0.5, np.nan], "finite")])
def test_bad_scores_are_refused(score, complaint):
    with pytest.raises(ValueError, match=complaint):
        metrics.auroc([True, False], score)


@quick
@given(tied_rows, st.randoms(use_true_random=False))
def test_row_order_never_matters(rows, random):
    shuffled = random.sample(rows, len(rows))
    for figure in (*SCORE_FIGURES, metrics.reliability):
        assert figure(*columns(rows)) == figure(*columns(shuffled))


@quick
@given(tied_rows)
def test_counting_a_row_twice_is_like_repeating_it(rows):
    correct, score = columns(rows)
    counts = np.random.default_rng(0).multinomial(len(rows), [1 / len(rows)] * len(rows), size=3)
    tally = Ranking(correct, score).tally(counts.astype(float))
    for figure in SCORE_FIGURES:
        repeated = [figure(correct.repeat(each), score.repeat(each)) for each in counts]
        assert [metrics.defined(value) for value in getattr(tally, figure.__name__)()] == approx(repeated)
