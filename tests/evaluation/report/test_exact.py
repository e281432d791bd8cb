import numpy as np
import pytest

from knowsvc.evaluation.report.exact import exact_share, shortest_threshold


def test_rows_that_all_agree_show_no_certainty():
    share = exact_share(np.ones(6, bool))
    assert (share.value, share.low) == (1, pytest.approx(0.54, abs=0.01))


def test_a_shortened_threshold_passes_the_same_scores():
    scores = np.append(np.random.default_rng(0).random(300) ** 8, [0, 0.29, np.nextafter(0.29, 1), 1])
    for score in scores:
        assert ((scores >= shortest_threshold(scores, float(score))) == (scores >= score)).all()
    assert shortest_threshold(np.array([0.5, 0.87654]), 0.87654) == 0.87
