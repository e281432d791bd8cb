"""Intervals and thresholds that say no more, and no less, than their rows do."""

from decimal import ROUND_FLOOR, Decimal
from itertools import count

import numpy as np
from scipy.stats import binomtest

from knowsvc.evaluation.report.groups import Columns
from knowsvc.evaluation.report.schema import Group
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.tally import Floats
from knowsvc.stats.weighted import Flags, weighted_figures

# With fewer right answers than this, or fewer wrong ones, resampling the rows gives too narrow an interval.
_ENOUGH_TO_RESAMPLE = 30


def exact_share(marked: Flags) -> Estimate:
    """With Clopper and Pearson's interval, since resampling would call six wrong answers of six a certain 100%."""
    if not marked.size:
        return Estimate(value=None)
    test = binomtest(np.count_nonzero(marked), marked.size)
    low, high = test.proportion_ci()
    return Estimate(value=test.statistic, low=low, high=high)


def with_exact_intervals(group: Group, columns: Columns) -> Group:
    """Give each share its exact interval, and the other figures of a small group one that allows for its size."""
    correct = columns.correct
    group.accuracy = exact_share(correct)
    for name, (score, yes) in columns.scorers.items():
        figures = group.scorers[name]
        figures.alignment, figures.yes_ratio = exact_share(yes == correct), exact_share(yes)
        figures.yes_failure, figures.no_failure = exact_share(~correct[yes]), exact_share(correct[~yes])
        if min(correct.sum(), (~correct).sum()) < _ENOUGH_TO_RESAMPLE:
            careful = weighted_figures(correct, score, yes, np.ones(len(correct)))
            for figure in ("auroc", "ece", "brier", "d_prime"):
                bounds = getattr(careful, figure).model_dump(exclude={"value"})
                setattr(figures, figure, getattr(figures, figure).model_copy(update=bounds))
    return group


def shortest_threshold(scores: Floats, threshold: float) -> float:
    """The threshold with the fewest decimals that passes the very same scores."""
    below = scores[scores < threshold].max(initial=-1)
    rounded = (float(Decimal(repr(threshold)).quantize(Decimal(10) ** -digits, ROUND_FLOOR)) for digits in count(2))
    return next(each for each in rounded if each > below)
