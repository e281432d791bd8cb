import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from knowsvc.stats.bootstrap import Estimate, difference, estimate
from knowsvc.stats.tally import ratio


def mean_of(values):
    return lambda counts: {"mean": counts @ values / len(values)}


def test_interval_matches_scipy():
    values = np.random.default_rng(0).exponential(size=400)
    np.random.seed(0)  # SciPy renamed its seed argument, and every version falls back on this one.
    expected = stats.bootstrap([values], np.mean, method="percentile", n_resamples=4000).confidence_interval
    mean = estimate(mean_of(values), 400)["mean"]
    assert mean.value == approx(values.mean())
    assert (mean.low, mean.high) == approx(expected, abs=0.02)


def test_intervals_cover_the_truth_about_95_times_in_100():
    samples = np.random.default_rng(1).normal(size=(400, 150))
    means = estimate(lambda counts: dict(enumerate(samples @ counts.T / 150)), 150)
    assert np.mean([mean.side_of(0) == 0 for mean in means.values()]) == approx(0.95, abs=0.03)


def test_the_seed_decides_the_interval():
    statistic = mean_of(np.arange(50.0))
    assert estimate(statistic, 50) == estimate(statistic, 50) != estimate(statistic, 50, seed=1)


def test_pairing_cancels_shared_noise():
    values = np.random.default_rng(2).normal(size=100)
    change = estimate(difference(mean_of(values), mean_of(values + 0.01)), 100)["mean"]
    assert (change.value, change.low, change.high) == approx((0.01, 0.01, 0.01))


def test_no_interval_from_too_few_rows_or_too_few_resamples():
    assert estimate(mean_of(np.ones(9)), 9) == {"mean": Estimate(value=1)}
    found = estimate(lambda counts: {"rare": ratio(counts[:, 0], counts[:, 0]), "never": counts[:, 0] * np.nan}, 50)
    assert found == {"rare": Estimate(value=1), "never": Estimate(value=None)}


@pytest.mark.parametrize(("reference", "side"), [(0, 1), (1, 0), (3, 0), (4, -1)])
def test_side_of(reference, side):
    assert Estimate(value=2, low=1, high=3).side_of(reference) == side
    assert Estimate(value=2).side_of(reference) == 0


def test_ten_times_the_rows_cost_at_most_ten_times_the_work_and_memory():
    def cost(rows):
        cells = []

        def statistic(counts):
            cells.append(counts.size)
            return {"rows": counts.sum(axis=1)}

        tracemalloc.start()
        assert estimate(statistic, rows)["rows"] == Estimate(value=rows, low=rows, high=rows)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return np.array([sum(cells), peak])

    assert (cost(100_000) <= 10 * cost(10_000)).all()
