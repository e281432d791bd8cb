"""Figures of a population, from a sample in which each row stands for a known number of others."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from knowsvc.stats.bootstrap import Estimate, estimate
from knowsvc.stats.tally import BINS, FlagTally, Floats, Ranking, ratio


class Bin(BaseModel):
    labels: int
    confidence: float
    accuracy: Estimate


class WeightedFigures(BaseModel):
    labels: int
    # How many labels of equal weight would be as precise.
    effective_labels: float
    accuracy: Estimate
    ece: Estimate
    brier: Estimate
    auroc: Estimate
    d_prime: Estimate
    coverage: Estimate
    error_among_known: Estimate
    reliability: list[Bin]


def weighted_figures(
    correct: NDArray[np.bool_], confidence: Floats, knows: NDArray[np.bool_], weights: Floats
) -> WeightedFigures:
    weights = weights / weights.mean()
    ranking, member = Ranking(correct, confidence), _bins(confidence, weights)

    def gaps(mass: Floats) -> Floats:
        return ratio((mass * (correct - confidence)) @ member, mass.sum(-1, keepdims=True))

    observed = gaps(weights)

    def statistic(counts: Floats) -> dict[str, Floats]:
        mass = counts * weights
        scores, flags, drawn = ranking.tally(mass), FlagTally.of(correct, knows, mass), gaps(mass)
        return {
            "accuracy": ratio(mass @ correct, mass.sum(-1)),
            "ece": np.abs(drawn).sum(-1),
            "ece_noise": np.abs(drawn - observed).sum(-1),
            "brier": scores.brier(),
            "auroc": scores.auroc(),
            "d_prime": flags.d_prime(),
            "coverage": flags.yes_ratio(),
            "error_among_known": flags.yes_failure(),
        }

    found = estimate(statistic, len(correct))
    # Noise only ever adds to an ECE, so its resamples' low end is too high. The truth is lower by the noise at most.
    ece, noise = found["ece"], found.pop("ece_noise").high
    if ece.value is not None and noise is not None:
        ece.low = max(0.0, ece.value - noise)
    reliability = [_bin(correct[rows], confidence[rows], weights[rows]) for rows in member.T.astype(bool)]
    return WeightedFigures(labels=len(correct), effective_labels=effective(weights), reliability=reliability, **found)


def _bins(confidence: Floats, weights: Floats) -> Floats:
    """Which rows are in which bin of about equal mass. Tied rows share one."""
    edges = np.quantile(confidence, np.arange(1, BINS) / BINS, weights=weights, method="inverted_cdf")
    bins = np.searchsorted(edges, confidence)
    return np.asarray(bins[:, None] == np.unique(bins), dtype=np.float64)


def _bin(correct: NDArray[np.bool_], confidence: Floats, weights: Floats) -> Bin:
    mean = float(np.average(confidence, weights=weights))
    return Bin(labels=len(correct), confidence=mean, accuracy=share(correct, weights))


def share(marked: NDArray[np.bool_], weights: Floats) -> Estimate:
    """With Wilson's interval, which stays honest where a few labels all agree."""
    value, count, z = float(np.average(marked, weights=weights)), effective(weights), 1.96
    centre, spread = value + z**2 / (2 * count), z * np.sqrt(value * (1 - value) / count + (z / (2 * count)) ** 2)
    low, high = np.clip(np.array([centre - spread, centre + spread]) / (1 + z**2 / count), 0, 1)
    return Estimate(value=value, low=low, high=high)


def effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())
