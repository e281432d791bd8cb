"""Rivals are timed in one run and in alternating order, and only their ratios are reported."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from scipy.stats import quantile_test

_T = TypeVar("_T")


def in_turn(names: Sequence[str], number: int) -> list[str]:
    """The order of a round. Every second one runs backwards, so that no side always inherits another's warm caches."""
    first = number // 2 % len(names)
    return [*names[first:], *names[:first]][:: -1 if number % 2 else 1]


def alternate(sides: Mapping[str, Callable[[], _T]], rounds: int) -> dict[str, list[_T]]:
    results = {name: [] for name in sides}
    for number in range(rounds):
        for name in in_turn(list(sides), number):
            results[name].append(sides[name]())
    return results


def spread(values: Sequence[float], unit: str = "x", digits: int = 2) -> str:
    """The median, and its 95% interval. Under six values there is none, and the range stands for it."""
    low, high = (min(values), max(values)) if len(values) < 6 else quantile_test(values).confidence_interval(0.95)
    return f"{statistics.median(values):.{digits}f}{unit} ({low:.{digits}f} to {high:.{digits}f})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Round by round."""
    return spread([a / b for a, b in zip(ours, theirs, strict=True)])
