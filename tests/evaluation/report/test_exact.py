import numpy as np
import pytest

from knowsvc.evaluation.report.exact import shortest_threshold, with_exact_intervals
from knowsvc.evaluation.report.groups import Columns
from knowsvc.stats.bootstrap import estimate


def test_rows_that_all_agree_show_no_certainty(row):
    columns = Columns([row(n, n >= 6, 0.9 if n < 6 else 0.1) for n in range(12)])
    final = with_exact_intervals(columns.group(estimate(columns.statistic(), 12)), columns).scorers["final"]
    assert (final.yes_failure.value, final.yes_failure.low) == (1, pytest.approx(0.54, abs=0.01))
    assert (final.auroc.value, final.auroc.high > 0.3) == (0, True)


def test_a_shortened_threshold_passes_the_same_scores():
    scores = np.append(np.random.default_rng(0).random(300) ** 8, [0, 0.29, np.nextafter(0.29, 1), 1])
    for score in scores:
        assert ((scores >= shortest_threshold(scores, float(score))) == (scores >= score)).all()
    assert shortest_threshold(np.array([0.5, 0.87654]), 0.87654) == 0.87
