"""Seeded 95% percentile intervals, from resamples of the rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from knowsvc.stats.metrics import defined
from knowsvc.stats.tally import Floats

Name = TypeVar("Name")
# From how often each row counts (resamples by rows) to each figure per resample, NaN where undefined.
Statistic = Callable[[Floats], Mapping[Name, Floats]]

# Resamples of fewer rows repeat so often that they show a certainty which is not there.
MIN_ROWS = 10
# An interval over the resamples that happen to define a figure misleads, unless nearly all of them do.
_MIN_DEFINED = 0.9
# Counts held at a time: this keeps memory flat, and the work in the processor's cache.
_BATCH_CELLS = 50_000


class Estimate(BaseModel):
    """A figure and its 95% interval. None where the rows define no figure, or are too few for an interval."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def side_of(self, reference: float) -> int:
        """1 or -1 where the whole interval lies above or below the reference, else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > reference) - (self.high < reference)


def estimate(statistic: Statistic[Name], rows: int, seed: int = 0) -> dict[Name, Estimate]:
    """Every figure of the statistic, all from the same resamples."""
    values = {name: defined(value[0]) for name, value in statistic(np.ones((1, rows))).items()}
    if rows < MIN_ROWS:
        return {name: Estimate(value=value) for name, value in values.items()}
    return {name: _with_interval(values[name], drawn) for name, drawn in resampled(statistic, rows, seed).items()}


def resampled(statistic: Statistic[Name], rows: int, seed: int = 0) -> dict[Name, Floats]:
    batches = [statistic(counts) for counts in _resamples(rows, seed)]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def difference(a: Statistic[Name], b: Statistic[Name]) -> Statistic[Name]:
    """b minus a, for the figures that both have. They see the same resamples, so shared noise cancels."""

    def paired(counts: Floats) -> dict[Name, Floats]:
        first, second = a(counts), b(counts)
        return {name: second[name] - first[name] for name in first if name in second}

    return paired


def batch_sizes(rows: int) -> Iterator[int]:
    """How many resamples of these rows to draw, a batch at a time."""
    # With many rows an interval is so narrow that more resamples would not change the digits shown.
    total = min(1000, max(200, 4_000_000 // rows))
    batch = max(1, _BATCH_CELLS // rows)
    return (min(batch, total - done) for done in range(0, total, batch))


def _resamples(rows: int, seed: int) -> Iterator[Floats]:
    rng = np.random.default_rng(seed)
    for size in batch_sizes(rows):
        picks = rng.integers(rows, size=(size, rows)) + rows * np.arange(size)[:, None]
        yield np.bincount(picks.ravel(), minlength=picks.size).reshape(size, rows).astype(np.float64)


def _with_interval(value: float | None, draws: Floats) -> Estimate:
    usable = draws[~np.isnan(draws)]
    if value is None or usable.size < _MIN_DEFINED * draws.size:
        return Estimate(value=value)
    low, high = np.percentile(usable, [2.5, 97.5])
    return Estimate(value=value, low=low, high=high)
