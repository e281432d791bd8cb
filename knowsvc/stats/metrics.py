"""How well a score or a Yes/No flag tells right answers from wrong ones.

A figure that the rows do not define is None. No result depends on the order of the rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from knowsvc.stats.tally import FlagTally, Floats, Ranking, at_or_above


class Bin(NamedTuple):
    rows: int
    confidence: float
    accuracy: float


class Roc(NamedTuple):
    """The shares of wrong and of right answers that pass each threshold, from (0, 0) to (1, 1)."""

    wrong_passed: Floats
    right_passed: Floats


class RiskCoverage(NamedTuple):
    """For each distinct score, highest first: the share of rows at or above it, and their error rate."""

    threshold: Floats
    coverage: Floats
    risk: Floats


def auroc(correct: ArrayLike, score: ArrayLike) -> float | None:
    """The chance that a right answer outscores a wrong one, a tie counting half. It needs both kinds."""
    return defined(Ranking(correct, score).tally().auroc())


def ece_by_chance(score: ArrayLike) -> float | None:
    """About the ECE that these scores would show through sampling noise alone, if perfectly calibrated."""
    return defined(Ranking(np.zeros_like(score), score).tally().ece_by_chance())


def d_prime(correct: ArrayLike, yes: ArrayLike) -> float | None:
    """Φ⁻¹(P(Yes | right)) − Φ⁻¹(P(Yes | wrong)), undefined where either array is constant.

    A rate of 0 or 1 is corrected log-linearly, to (count + 0.5) / (rows + 1). Other rates stay as they are.
    """
    return defined(FlagTally.of(correct, yes).d_prime())


def reliability(correct: ArrayLike, score: ArrayLike) -> list[Bin]:
    """Ten bins of equal mass, lowest first. Tied scores share a bin, so there may be fewer."""
    tally = Ranking(correct, score).tally()
    sums = (tally.binned(values) for values in (tally.rows(), tally.rows() * tally.scores, tally.right))
    return [
        Bin(int(rows), float(confidence / rows), float(right / rows))
        for rows, confidence, right in zip(*sums, strict=True)
        if rows
    ]


def roc(correct: ArrayLike, score: ArrayLike) -> Roc | None:
    tally = Ranking(correct, score).tally()
    if not (tally.right.any() and tally.wrong.any()):
        return None
    return Roc(*(np.append(0, kind[::-1].cumsum()) / kind.sum() for kind in (tally.wrong, tally.right)))


def risk_coverage(correct: ArrayLike, score: ArrayLike) -> RiskCoverage:
    tally = Ranking(correct, score).tally()
    answered, wrong = at_or_above(tally.rows())[::-1], at_or_above(tally.wrong)[::-1]
    return RiskCoverage(tally.scores[::-1], answered / tally.rows().sum(), wrong / answered)


def defined(figure: Floats | float) -> float | None:
    return None if np.isnan(figure) else float(figure)
