"""Learn-then-Test: the thresholds above which the error rate is certified to be at most `max_risk`.

Each candidate threshold gets an exact binomial test of "the error rate at or above it exceeds `max_risk`".
The tests run from the strictest threshold to the most lenient and share one budget, delta, by the fallback
procedure: each has a share, a test that passes hands its budget on, and one that fails loses it. That bounds
the family-wise error as Bonferroni does, certifies more, and does not assume that errors fall as confidence
rises. A threshold whose error on the fitting rows is above `max_risk` is never certified for it: that only takes
passes away, and those mostly from lucky samples.

The promise holds for any one `max_risk`, on traffic like the certifying rows, with probability 1 - delta.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

Floats = NDArray[np.float64]

# Each candidate, as the percentage of fitting rows that it answers, and its weight in the budget. Close tests
# pass or fail together, so most weight enters once per doubling of coverage and is handed on from there.
_WEIGHTS = dict.fromkeys((1, 2, 3, 5, 7, *range(10, 101, 5)), 1)
_WEIGHTS |= {2: 30, 5: 30, 10: 30, 20: 30, 40: 30, 70: 15, 100: 15}
# The risks tested ahead of time. Any other `max_risk` is served as the next one below it.
_RISKS = np.r_[1:100, 100:1000:10, 1000:10_000:50] / 10_000
# The multiples of today's rows that `labels_needed` tries, about 2% apart.
_GROWTHS = np.geomspace(1, 1e8, 1000)[1:]


class Candidate(BaseModel):
    model_config = ConfigDict(frozen=True)

    threshold: float
    # Fixed before the certifying rows are seen: the share of fitting rows answered, and its part of delta.
    fit_coverage: float
    budget: float
    fit_error: float = 0
    # Among the certifying rows.
    answered: int
    wrong: int
    # The lowest `max_risk` from which this threshold is certified.
    risk: float | None = None


class RiskBound(BaseModel):
    """What held-out rows certify about a calibration. An answer is known where confidence >= threshold."""

    model_config = ConfigDict(frozen=True)

    delta: float
    rows: int
    # Strictest first.
    candidates: tuple[Candidate, ...]

    @classmethod
    def measure(
        cls,
        fit_scores: ArrayLike,
        scores: ArrayLike,
        correct: ArrayLike,
        delta: float = 0.1,
        fit_correct: ArrayLike = True,
    ) -> Self:
        """Fix thresholds from the fitting rows' scores, and test them on rows that the fit never saw.

        Give NaN as the score of a row that failed closed: it counts as a row, and is never answered.
        """
        fit, held_out = np.asarray(fit_scores, dtype=np.float64), np.asarray(scores, dtype=np.float64)
        right, fit_wrong = np.asarray(correct, dtype=bool), ~np.broadcast_to(np.asarray(fit_correct, bool), fit.shape)
        if not 0 < delta < 1:
            raise ValueError(f"delta must be between 0 and 1, not {delta}")
        if held_out.shape != right.shape:
            raise ValueError(f"got {held_out.size} scores for {right.size} labels")
        candidates = tuple(
            Candidate(
                threshold=threshold,
                fit_coverage=np.count_nonzero(fit >= threshold) / fit.size,
                budget=delta * share,
                fit_error=float(fit_wrong[fit >= threshold].mean()),
                answered=int(np.count_nonzero(held_out >= threshold)),
                wrong=int(np.count_nonzero(held_out[~right] >= threshold)),
            )
            for threshold, share in _plan(fit).items()
        )
        passed = _certify(candidates, right.size, _RISKS, growth=1.0)
        # Asking for a pass at every higher risk too keeps a looser `max_risk` from ever answering less.
        streaks = np.logical_and.accumulate(passed[:, ::-1], axis=1).sum(axis=1)
        certified = tuple(
            candidate.model_copy(update={"risk": float(_RISKS[-streak]) if streak else None})
            for candidate, streak in zip(candidates, streaks, strict=True)
        )
        return cls(delta=delta, rows=right.size, candidates=certified)

    def threshold(self, max_risk: float) -> float | None:
        """The lowest threshold that is certified for this risk, if any is."""
        certified = (c.threshold for c in self.candidates if c.risk is not None and c.risk <= max_risk)
        return min(certified, default=None)

    def coverage(self, threshold: float) -> float:
        """The share of certifying rows answered: exact at a candidate, rounded down between two."""
        answered = max((c.answered for c in self.candidates if c.threshold >= threshold), default=0)
        return answered / self.rows if answered else 0.0

    def labels_needed(self, max_risk: float) -> int | None:
        """About how many more certifying rows would certify this risk, at the error rates seen.

        0 where it is certified already. None where more would not help: no threshold's error is below it.
        """
        if self.threshold(max_risk) is not None:
            return 0
        if not any(c.answered and c.wrong / c.answered < max_risk for c in self.candidates):
            return None
        enough = _GROWTHS[_certify(self.candidates, self.rows, max_risk, _GROWTHS).any(axis=0)]
        return int(np.ceil(self.rows * (enough[0] - 1))) if enough.size else None


def _plan(fit: Floats) -> dict[float, float]:
    """Each distinct threshold, strictest first, and its share of the budget."""
    ranked = np.sort(fit[np.isfinite(fit)])[::-1]
    if not ranked.size:
        return {}
    shares: dict[float, float] = {}
    for percent, weight in _WEIGHTS.items():
        threshold = float(ranked[(percent * ranked.size - 1) // 100])
        shares[threshold] = shares.get(threshold, 0) + weight / sum(_WEIGHTS.values())
    return shares


def _certify(
    candidates: tuple[Candidate, ...], rows: int, risk: Floats | float, growth: Floats | float
) -> NDArray[np.bool_]:
    """Which candidates (first axis) pass, for each risk or each multiple of the rows (second axis)."""
    passed = np.zeros((len(candidates), np.broadcast(risk, growth).size), dtype=bool)
    level = np.zeros(passed.shape[1])
    entered = 0.0
    for index, candidate in enumerate(candidates):
        level += candidate.budget
        entered += candidate.budget
        # A test that a single error would sink is likely to waste its budget, so it is skipped. This goes by
        # the rows expected, not those seen: a choice that looked at the certifying rows would void the bound.
        expected = candidate.fit_coverage * rows * growth
        tested = (_binomial_tail(1, expected, risk) <= entered) | (candidate is candidates[-1])
        p_value = _binomial_tail(candidate.wrong * growth, candidate.answered * growth, risk)
        passed[index] = tested & (p_value <= level)
        level[tested & ~passed[index]] = 0
        passed[index] &= candidate.fit_error <= risk
    return passed


def _binomial_tail(errors: Floats | float, trials: Floats | float, rate: Floats | float) -> Floats:
    """P(Binomial(trials, rate) <= errors), extended to counts that are not whole."""
    # Imported here, since serving only reads a bound that was measured before.
    from scipy.special import betainc

    return np.where(errors < trials, betainc(trials - errors, errors + 1, 1 - rate), 1.0)
