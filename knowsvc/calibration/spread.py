"""How some confidences are spread, and how far others lie from that."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from knowsvc.stats.tally import Floats

_BINS = 5


class Spread(BaseModel):
    """The counts of some confidences, in bins that hold about equally many."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    edges: list[float]
    counts: list[int]

    @classmethod
    def of(cls, confidences: Sequence[float]) -> Self:
        edges = np.unique(np.quantile(confidences, np.arange(1, _BINS) / _BINS)).tolist()
        return cls(edges=edges, counts=list(map(int, _counts(edges, confidences))))

    def distance(self, confidences: Sequence[float]) -> float:
        """The population stability index, less what two samples of these sizes have by chance."""
        counts = (np.array(self.counts), _counts(self.edges, confidences))
        ours, theirs = ((each + 0.5) / (each + 0.5).sum() for each in counts)
        by_chance = len(self.edges) * sum(1 / each.sum() for each in counts)
        return max(0.0, float((theirs - ours) @ np.log(theirs / ours) - by_chance))


def _counts(edges: Sequence[float], confidences: Sequence[float]) -> Floats:
    return np.bincount(np.searchsorted(edges, confidences), minlength=len(edges) + 1).astype(float)
