import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.stats.faithfulness import cmfg


def test_bins_are_weighted_by_their_width():
    """Nine bins of two rows lie from 0 to 0.17, and the tenth holds 0.83 and 1. Their edge is at 0.5."""
    belief = np.r_[np.arange(18) / 100, 0.83, 1]
    faithfulness = np.r_[np.full(18, 0.9), 0.1, 0.3]
    assert cmfg(belief, faithfulness) == pytest.approx(0.5 * 0.9 + 0.5 * 0.2)


def test_with_fewer_rows_than_bins_each_is_a_bin():
    """The edges are 0, 0.1, 0.6 and 1."""
    assert cmfg(np.array([1, 0, 0.2]), np.array([0.5, 1, 0.8])) == pytest.approx(0.1 * 1 + 0.5 * 0.8 + 0.4 * 0.5)


def test_one_belief_gives_the_plain_mean_and_no_rows_give_nothing():
    assert cmfg(np.full(4, 0.5), np.array([1, 1, 0.5, 0.1])) == pytest.approx(0.65)
    assert np.isnan(cmfg(np.array([]), np.array([])))


def test_a_constant_half_scores_three_quarters_on_even_beliefs():
    belief = np.linspace(0, 1, 1000)
    assert cmfg(belief, 1 - np.abs(0.5 - belief)) == pytest.approx(0.75, abs=1e-3)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.floats(0, 1)), min_size=1, max_size=40), st.randoms())
def test_the_order_of_rows_does_not_matter_however_many_tie(rows, draw):
    belief, faithfulness = np.array(rows).T
    order = draw.sample(range(len(rows)), len(rows))
    value = cmfg(belief / 4, faithfulness)
    assert cmfg(belief[order] / 4, faithfulness[order]) == pytest.approx(value)
    assert faithfulness.min() - 1e-9 <= value <= faithfulness.max() + 1e-9
