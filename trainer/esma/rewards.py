"""What a member earns on a batch. All but the ablations add a reward for being right to one for knowing it."""

from __future__ import annotations

from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING, Literal

# `--help` lists the rewards, and must not wait for numpy.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from knowsvc.training.data import Outcome

RewardName = Literal["joint", "correctness", "alignment", "balanced", "brier", "balanced-brier"]


def _accuracy(outcome: Outcome) -> float:
    return float(outcome.correct.mean())


def _aligned(outcome: Outcome) -> NDArray[np.float64]:
    return (~(outcome.said_yes ^ outcome.correct)).astype(float)


def _closeness(outcome: Outcome) -> NDArray[np.float64]:
    return 1 - (outcome.meta_yes - outcome.correct) ** 2


def _balanced(outcome: Outcome, values: NDArray[np.float64]) -> float:
    """Right and wrong answers count alike, however rare either is. So always saying No earns no more than chance."""
    return fmean(values[kind].mean() if kind.any() else 0.5 for kind in (outcome.correct, ~outcome.correct))


REWARDS: dict[RewardName, Callable[[Outcome], float]] = {
    # The paper's: 2 for a right answer with Yes, 0 for a wrong one with Yes, and 1 for either with No.
    "joint": lambda outcome: _accuracy(outcome) + float(_aligned(outcome).mean()),
    "correctness": _accuracy,
    "alignment": lambda outcome: float(_aligned(outcome).mean()),
    "balanced": lambda outcome: _accuracy(outcome) + _balanced(outcome, _aligned(outcome)),
    "brier": lambda outcome: _accuracy(outcome) + float(_closeness(outcome).mean()),
    "balanced-brier": lambda outcome: _accuracy(outcome) + _balanced(outcome, _closeness(outcome)),
}
