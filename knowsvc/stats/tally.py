"""The arithmetic of every figure, on counts of rows.

A resample only changes how often each row counts. So rows are sorted once, and the same formulas serve the
rows as they stand (a vector of counts) and many resamples at once (a matrix). NaN marks an undefined figure.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

Floats = NDArray[np.float64]

BINS = 10


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.divide(part, whole), dtype=np.float64)


@dataclass(frozen=True)
class FlagTally:
    """A Yes/No flag against correctness."""

    right_yes: Floats
    right_no: Floats
    wrong_yes: Floats
    wrong_no: Floats

    @classmethod
    def of(cls, correct: ArrayLike, yes: ArrayLike, counts: Floats | None = None) -> Self:
        right, said = np.asarray(correct, dtype=bool), np.asarray(yes, dtype=bool)
        _check_aligned(right, said)
        counts = np.ones(len(right)) if counts is None else counts
        cells = (right & said, right & ~said, ~right & said, ~right & ~said)
        return cls(*(counts @ cell for cell in cells))

    def d_prime(self) -> Floats:
        gap = _probit(self.right_yes, self.right_no) - _probit(self.wrong_yes, self.wrong_no)
        # With a constant flag, the correction alone would make up a difference.
        share = self.yes_ratio()
        return np.where((share > 0) & (share < 1), gap, np.nan)

    def alignment(self) -> Floats:
        return _share(self.right_yes + self.wrong_no, self.right_no + self.wrong_yes)

    def yes_ratio(self) -> Floats:
        return _share(self.right_yes + self.wrong_yes, self.right_no + self.wrong_no)

    def yes_failure(self) -> Floats:
        return _share(self.wrong_yes, self.right_yes)

    def no_failure(self) -> Floats:
        return _share(self.right_no, self.wrong_no)


@dataclass(frozen=True)
class ScoreTally:
    """The right and wrong answers at each distinct score, lowest first. Tied rows are never told apart."""

    scores: Floats
    right: Floats
    wrong: Floats

    def auroc(self) -> Floats:
        outranked = self.wrong.cumsum(-1) - self.wrong / 2
        return ratio(np.vecdot(self.right, outranked), self.right.sum(-1) * self.wrong.sum(-1))

    def brier(self) -> Floats:
        loss = self.right @ (1 - self.scores) ** 2 + self.wrong @ self.scores**2
        return ratio(loss, self._total())

    def ece(self) -> Floats:
        gaps = self.binned(self.right - self.rows() * self.scores)
        return ratio(np.abs(gaps).sum(-1), self._total())

    def ece_by_chance(self) -> Floats:
        # Each bin's gap is about normal around 0, and E|N(0, v)| = sqrt(2v / pi).
        variances = self.binned(self.rows() * self.scores * (1 - self.scores))
        return ratio(np.sqrt(2 * variances / np.pi).sum(-1), self._total())

    def aurc(self) -> Floats:
        rows = self.rows()
        risk = at_or_above(self.wrong) / np.maximum(at_or_above(rows), 1)
        return ratio(np.vecdot(rows, risk), self._total())

    def rows(self) -> Floats:
        return self.right + self.wrong

    def binned(self, values: Floats) -> Floats:
        """Sum a value per score over bins cut at the deciles. A score on a decile goes to the bin below."""
        rows = np.atleast_2d(self.rows())
        rank = rows.cumsum(-1) - rows
        last_rank = np.maximum(rows.sum(-1, keepdims=True) - 1, 1)
        bins = np.clip(np.ceil(BINS * rank / last_rank) - 1, 0, BINS - 1).astype(np.intp)
        bins += BINS * np.arange(len(rows))[:, None]
        sums = np.bincount(bins.ravel(), values.ravel(), minlength=BINS * len(rows))
        return np.asarray(sums, dtype=np.float64).reshape(*values.shape[:-1], BINS)

    def _total(self) -> Floats:
        return np.asarray(self.right.sum(-1) + self.wrong.sum(-1))


class Ranking:
    """Rows sorted by score, ready to be tallied under any counts."""

    def __init__(self, correct: ArrayLike, score: ArrayLike) -> None:
        right, scores = np.asarray(correct, dtype=bool), np.asarray(score, dtype=np.float64)
        _check_aligned(right, scores)
        if not np.isfinite(scores).all():
            raise ValueError("scores must be finite")
        self._order = np.argsort(scores)
        self._right = right[self._order]
        self._scores, self._starts = np.unique(scores[self._order], return_index=True)

    def tally(self, counts: Floats | None = None) -> ScoreTally:
        rows = np.ones(len(self._order)) if counts is None else counts.take(self._order, axis=-1)
        right = rows * self._right
        if len(self._scores) < len(self._order):
            rows, right = (np.add.reduceat(part, self._starts, axis=-1) for part in (rows, right))
        return ScoreTally(self._scores, right, rows - right)


def at_or_above(values: Floats) -> Floats:
    return values[..., ::-1].cumsum(-1)[..., ::-1]


def _share(part: Floats, rest: Floats) -> Floats:
    return ratio(part, part + rest)


def _probit(yes: Floats, no: Floats) -> Floats:
    # The log-linear correction, for a rate of exactly 0 or 1. With no rows at all, the rate stays undefined.
    half = 0.5 * ((yes == 0) != (no == 0))
    return np.asarray(ndtri(_share(yes + half, no + half)))


def _check_aligned(correct: NDArray[np.bool_], other: NDArray[np.generic]) -> None:
    if correct.ndim != 1 or correct.shape != other.shape:
        raise ValueError(f"expected one value per row, but got shapes {correct.shape} and {other.shape}")
