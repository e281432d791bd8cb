"""Rivals are timed in one run and in rotating order, and only their ratios are reported."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def alternate(sides: Mapping[str, Callable[[], _T]], rounds: int) -> dict[str, list[_T]]:
    names, results = list(sides), {name: [] for name in sides}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(sides[name]())
    return results


def spread(values: Sequence[float], unit: str = "x", digits: int = 2) -> str:
    """The median, and the range."""
    return f"{statistics.median(values):.{digits}f}{unit} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Round by round."""
    return spread([a / b for a, b in zip(ours, theirs, strict=True)])
