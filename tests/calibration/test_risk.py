import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, norm

from knowsvc.calibration.risk import RiskBound


def measure(rng, rows, error_at):
    """A bound on uniform scores, where an answer with score s is wrong with probability error_at(s)."""
    scores = rng.random(rows)
    return RiskBound.measure(rng.random(rows), scores, rng.random(rows) >= error_at(scores))


def test_true_error_exceeds_max_risk_in_at_most_delta_of_1000_calibrations():
    rng = np.random.default_rng(0)
    bounds = [measure(rng, 300, lambda score: 0.6 * (1 - score)) for _ in range(1000)]
    for max_risk, least_certified in [(0.05, 0), (0.1, 0.15), (0.2, 0.9), (0.29, 0.99)]:
        thresholds = np.array([bound.threshold(max_risk) for bound in bounds], dtype=float)
        true_error = 0.3 * (1 - thresholds)
        assert np.mean(true_error > max_risk) <= 0.1
        assert np.mean(~np.isnan(thresholds)) >= least_certified


@pytest.mark.parametrize(
    "error_at", [lambda score: 0.201, lambda score: 0.201 + 0.2 * score], ids=["useless", "inverted"]
)
def test_holds_where_every_threshold_is_just_too_risky(error_at):
    rng = np.random.default_rng(1)
    assert np.mean([measure(rng, 400, error_at).threshold(0.2) is not None for _ in range(200)]) <= 0.1


def test_a_weak_model_answers_a_good_share_at_a_loose_risk():
    rng = np.random.default_rng(2)
    for _ in range(30):
        correct = rng.random(1800) < 0.27
        scores = norm.cdf(rng.normal(correct * np.sqrt(2) * norm.ppf(0.72)))
        bound = RiskBound.measure(scores[:900], scores[900:], correct[900:])
        assert bound.coverage(bound.threshold(0.65)) >= 0.25


@pytest.mark.parametrize(("rows", "wrong", "risk"), [(45, 0, 0.05), (44, 0, 0.051), (200, 20, 0.135)])
def test_one_candidate_is_the_exact_binomial_test(rows, wrong, risk):
    bound = RiskBound.measure([0.7] * 10, [0.7] * rows, np.arange(rows) >= wrong)
    assert [candidate.risk for candidate in bound.candidates] == [risk]
    assert binom.cdf(wrong, rows, risk) <= 0.1
    assert bound.threshold(risk) == 0.7
    assert bound.threshold(risk - 1e-6) is None


def test_confident_mistakes_do_not_block_lower_thresholds():
    scores = np.linspace(0, 1, 1000)
    bound = RiskBound.measure(scores, scores, scores < 0.97)
    assert bound.candidates[0].risk is None
    assert bound.threshold(0.05) == 0


def test_rows_that_failed_closed_are_never_answered():
    scores = [0.9] * 60 + [np.nan] * 40
    bound = RiskBound.measure(scores, scores, [True] * 60 + [False] * 40)
    assert (bound.rows, bound.threshold(0.05), bound.coverage(0.9), bound.coverage(0.95)) == (
        100,
        0.9,
        0.6,
        0,
    )


@pytest.mark.parametrize(
    ("fit", "scores", "correct"), [([], [0.5], [True]), ([0.5], [], []), ([0.5], [0.9] * 50, [False] * 50)]
)
def test_nothing_to_certify(fit, scores, correct):
    bound = RiskBound.measure(fit, scores, correct)
    assert (bound.threshold(0.99), bound.labels_needed(0.99), bound.coverage(0.95)) == (None, None, 0)


def test_labels_needed_is_what_it_takes():
    assert RiskBound.measure([1], [1] * 20, [True] * 20).labels_needed(0.05) in (25, 26)

    scores = np.linspace(0, 1, 100)
    correct = (scores > 0.4) & (np.arange(100) % 12 != 3)
    bound = RiskBound.measure(scores, scores, correct)
    copies = 1 + bound.labels_needed(0.1) / 100
    for times, certified in [(int(copies) - 1, False), (int(copies) + 1, True)]:
        more = RiskBound.measure(scores, np.tile(scores, times), np.tile(correct, times))
        assert (more.threshold(0.1) is not None) == certified
    assert bound.labels_needed(0.6) == 0


def test_no_number_of_labels_certifies_the_error_rate_seen():
    assert RiskBound.measure([1], [1] * 20, np.arange(20) >= 13).labels_needed(0.65) is None


def test_bad_arguments():
    with pytest.raises(ValueError, match="2 scores for 1 labels"):
        RiskBound.measure([0.5], [0.5, 0.6], [True])
    with pytest.raises(ValueError, match="delta"):
        RiskBound.measure([0.5], [0.5], [True], delta=1)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1, max_size=30), st.integers(1, 20))
def test_looser_risks_answer_more_and_the_error_seen_is_below_them(rows, copies):
    scores, correct = (np.tile(column, copies) for column in zip(*rows, strict=True))
    bound = RiskBound.measure(scores, scores, correct)
    previous = np.inf
    for max_risk in np.linspace(0.01, 0.99, 50):
        threshold = bound.threshold(max_risk)
        if threshold is None:
            assert previous == np.inf
            continue
        assert threshold <= previous
        assert np.mean(~correct[scores >= threshold]) < max_risk
        assert bound.coverage(threshold) == np.mean(scores >= threshold)
        previous = threshold


def test_a_stored_bound_is_small_and_serves_without_scipy():
    bound = measure(np.random.default_rng(3), 50_000, lambda score: 1 - score)
    stored = bound.model_dump_json()
    script = (
        "import sys; from knowsvc.calibration.risk import RiskBound;"
        "print(RiskBound.model_validate_json(sys.argv[1]).threshold(0.2), 'scipy' in sys.modules)"
    )
    served = subprocess.run([sys.executable, "-c", script, stored], capture_output=True, text=True, check=True)
    assert len(stored) < 4000
    assert served.stdout.split() == [str(bound.threshold(0.2)), "False"]


def test_a_lucky_sample_does_not_certify_what_the_fitting_rows_contradict():
    scores, lucky = [0.7] * 200, np.arange(200) >= 10
    bound = RiskBound.measure(scores, scores, lucky, fit_correct=np.arange(200) >= 30)
    assert RiskBound.measure(scores, scores, lucky).threshold(0.1) == 0.7
    assert (bound.threshold(0.1), bound.threshold(0.15)) == (None, 0.7)
