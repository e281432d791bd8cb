"""Rivals are timed in one run and in alternating order, and only their ratios are reported."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from scipy.stats import quantile_test

_T = TypeVar("_T")


def alternate(sides: Mapping[str, Callable[[], _T]], rounds: int) -> dict[str, list[_T]]:
    names, results = list(sides), {name: [] for name in sides}
    for number in range(rounds):
        first = number // 2 % len(names)
        # Every second round runs backwards, so that no side always inherits the same other's warm caches.
        for name in (names[first:] + names[:first])[:: -1 if number % 2 else 1]:
            results[name].append(sides[name]())
    return results


def spread(values: Sequence[float], unit: str = "x", digits: int = 2) -> str:
    """The median, and its 95% interval. Under six values there is none, and the range stands for it."""
    low, high = (min(values), max(values)) if len(values) < 6 else quantile_test(values).confidence_interval(0.95)
    return f"{statistics.median(values):.{digits}f}{unit} ({low:.{digits}f} to {high:.{digits}f})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Round by round."""
    return spread([a / b for a, b in zip(ours, theirs, strict=True)])
