"""Exact intervals for shares, and thresholds without needless decimals."""

from decimal import ROUND_FLOOR, Decimal
from itertools import count

import numpy as np
from scipy.special import betaincinv

from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.tally import Floats
from knowsvc.stats.weighted import Flags


def exact_share(marked: Flags) -> Estimate:
    """The share that is marked, with Clopper and Pearson's interval. Resampling would call 6 of 6 a certain 100%."""
    if not marked.size:
        return Estimate(value=None)
    hits = np.count_nonzero(marked)
    misses = marked.size - hits
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0
    high = betaincinv(hits + 1, misses, 0.975) if misses else 1
    return Estimate(value=hits / marked.size, low=low, high=high)


def shortest_threshold(scores: Floats, threshold: float) -> float:
    """The threshold with the fewest decimals that passes the very same scores."""
    below = scores[scores < threshold].max(initial=-1)
    rounded = (float(Decimal(repr(threshold)).quantize(Decimal(10) ** -digits, ROUND_FLOOR)) for digits in count(2))
    return next(each for each in rounded if each > below)
