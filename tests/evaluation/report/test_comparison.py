import pytest
from pytest import approx

from knowsvc.errors import DataError
from knowsvc.evaluation.report import compare
from knowsvc.stats.bootstrap import Estimate


def test_recalibrating_moves_ece_and_leaves_auroc_alone(simulate):
    comparison = compare(simulate(400, bias=2)[20:], simulate(400)[:390][::-1])
    change = comparison.difference
    assert (change.n, comparison.only_a, comparison.only_b) == (370, 10, 20)
    assert change.accuracy == change.scorers["final"].auroc == Estimate(value=0, low=0, high=0)
    before, after, ece = (group.scorers["final"].ece for group in (comparison.a, comparison.b, change))
    assert ece.value == approx(after.value - before.value)
    assert ece.high < -0.1


def test_repeated_questions_pair_in_order(row):
    comparison = compare([row("q", right, 0.5) for right in (False, True, True)], [row("q", True, 0.5)] * 2)
    assert (comparison.difference.n, comparison.only_a, comparison.difference.accuracy.value) == (2, 1, 0.5)


def test_a_scorer_that_one_run_lacks_has_no_difference(row, simulate):
    comparison = compare(simulate(3), [row(n, True, 0.5) for n in range(3)])
    assert (list(comparison.difference.scorers), comparison.difference.auroc_gain) == (["final"], None)


def test_nothing_in_common(row):
    with pytest.raises(DataError, match="no question in common"):
        compare([row("a", True, 0.5)], [row("b", True, 0.5)])
