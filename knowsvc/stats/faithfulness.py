"""Whether a stated confidence matches the model's own belief (Liu et al., arXiv:2606.32032)."""

import numpy as np

from knowsvc.stats.tally import Floats

_BINS = 10


def cmfg(belief: Floats, faithfulness: Floats) -> float:
    """cMFG*: the mean faithfulness of ten bins of equal mass, each weighted by its width on the axis of belief.

    Rows of equal belief count with their mean, so that the figure does not depend on which bin each lands in.
    """
    if not belief.size:
        return float("nan")
    levels, level, counts = np.unique(belief.round(9), return_inverse=True, return_counts=True)
    if len(levels) == 1:
        return float(faithfulness.mean())
    ordered, means = np.repeat(levels, counts), np.repeat(np.bincount(level, faithfulness) / counts, counts)
    bounds = np.unique(np.arange(_BINS + 1) * belief.size // _BINS)
    inner = bounds[1:-1]
    edges = np.r_[ordered[0], (ordered[inner - 1] + ordered[inner]) / 2, ordered[-1]]
    return float(np.average(np.add.reduceat(means, bounds[:-1]) / np.diff(bounds), weights=np.diff(edges)))
