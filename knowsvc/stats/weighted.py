"""Figures of a population, from a sample in which each row stands for a known number of others.

Resampling a few rows that happen to agree shows a certainty which is not there. So each interval allows for one more
row that was not seen: as heavy as the heaviest, and as bad, or as good, as a row can be. Every weight is then scaled by
an exponential draw. For a share of rows of equal weight, that is Clopper and Pearson's exact interval.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import ndtri

from knowsvc.stats.bootstrap import Estimate, batch_sizes
from knowsvc.stats.metrics import defined
from knowsvc.stats.tally import BINS, FlagTally, Floats, Ranking, ratio

Flags = NDArray[np.bool_]


class WeightedBin(BaseModel):
    labels: int
    confidence: float
    accuracy: Estimate


class WeightedFigures(BaseModel):
    labels: int
    # How many labels of equal weight would be as precise. `rarer` is the fewer of the right and the wrong ones.
    effective_labels: float
    effective_known: float
    effective_others: float
    effective_rarer: float
    accuracy: Estimate
    ece: Estimate
    brier: Estimate
    auroc: Estimate
    d_prime: Estimate
    coverage: Estimate
    error_among_known: Estimate
    error_among_others: Estimate
    # What `error_among_known` would be if the confidence were true.
    promised_error: float | None
    reliability: list[WeightedBin]


class LooseTotal(NamedTuple):
    """Some rows whose total weight is less sure than their number shows, by this relative variance."""

    rows: Flags
    variance: float


class _Range(NamedTuple):
    """A figure in each draw: with the unseen row at its lowest, without that row, and with it at its highest."""

    low: Floats
    value: Floats
    high: Floats

    @classmethod
    def of(cls, part: Floats, whole: Floats, unseen: Floats) -> "_Range":
        return cls(ratio(part, whole + unseen), ratio(part, whole), ratio(part + unseen, whole + unseen))


# From the rows' masses (draws by rows), and what scales the unseen row in each draw, to the figures.
_Statistic = Callable[[Floats, Floats], Mapping[str, _Range]]


def weighted_figures(
    correct: Flags, confidence: Floats, knows: Flags, weights: Floats, loose: LooseTotal | None = None
) -> WeightedFigures:
    weights = weights / weights.mean()
    ranking, member = Ranking(correct, confidence), _bins(confidence, weights)
    right_in_bin, gap_in_bin = member * correct[:, None], member * (correct - confidence)[:, None]
    observed = weights @ gap_in_bin / weights.sum()
    # A known answer is never sent to review, so no unseen one has a review's weight.
    heaviest, heaviest_known = weights.max(), weights[knows].max(initial=0)

    def statistic(mass: Floats, scale: Floats) -> dict[str, _Range]:
        flags, total, unseen = FlagTally.of(correct, knows, mass), mass.sum(-1), scale * heaviest
        right, wrong = flags.right_yes + flags.right_no, flags.wrong_yes + flags.wrong_no
        known, rarer = flags.right_yes + flags.wrong_yes, np.minimum(right, wrong)
        gaps, bins, right_bins = mass @ gap_in_bin, mass @ member, mass @ right_in_bin
        ece = _Range.of(np.abs(gaps).sum(-1), total, unseen)
        # Noise only ever adds to an ECE, so its draws are too high. The truth is lower by that noise at most.
        noise = np.abs(gaps / total[:, None] - observed).sum(-1) + unseen / (total + unseen)
        hits, false_hits = _Range.of(flags.right_yes, right, unseen), _Range.of(flags.wrong_yes, wrong, unseen)
        return {
            "accuracy": _Range.of(right, total, unseen),
            "ece": ece._replace(low=np.maximum(np.abs(observed).sum() - noise, 0)),
            "brier": _Range.of(mass @ (correct - confidence) ** 2, total, unseen),
            "auroc": _Range.of(ranking.tally(mass).auroc() * rarer, rarer, unseen),
            "d_prime": _Range(_gap(hits.low, false_hits.high), flags.d_prime(), _gap(hits.high, false_hits.low)),
            "coverage": _Range.of(known, total, unseen),
            "error_among_known": _Range.of(flags.wrong_yes, known, scale * heaviest_known),
            "error_among_others": _Range.of(flags.wrong_no, flags.wrong_no + flags.right_no, unseen),
            **{f"bin {n}": _Range.of(right_bins[:, n], bins[:, n], unseen) for n in range(member.shape[1])},
        }

    found = _estimates(statistic, weights, loose)
    reliability = [
        WeightedBin(labels=rows.sum(), confidence=_mean(confidence, weights * rows), accuracy=found.pop(f"bin {n}"))
        for n, rows in enumerate(member.T)
    ]
    return WeightedFigures(
        labels=len(correct),
        promised_error=_mean(1 - confidence, weights * knows),
        reliability=reliability,
        **effective_counts(correct, knows, weights),
        **found,
    )


def effective_counts(correct: Flags, knows: Flags, weights: Floats) -> dict[str, float]:
    return {
        "effective_labels": effective(weights),
        "effective_known": effective(weights[knows]),
        "effective_others": effective(weights[~knows]),
        "effective_rarer": min(effective(weights), effective(weights[correct]), effective(weights[~correct])),
    }


def share(marked: Flags, weights: Floats) -> Estimate:
    def statistic(mass: Floats, scale: Floats) -> dict[str, _Range]:
        return {"share": _Range.of(mass @ marked, mass.sum(-1), scale * weights.max())}

    return _estimates(statistic, weights)["share"]


def effective(weights: Floats) -> float:
    """Kish's effective sample size, rounded so that rows of equal weight count as whole rows."""
    return round(float(weights.sum() ** 2 / np.square(weights).sum()), 6) if weights.size else 0.0


def _estimates(statistic: _Statistic, weights: Floats, loose: LooseTotal | None = None) -> dict[str, Estimate]:
    rng = np.random.default_rng(0)
    batches = []
    for size in batch_sizes(len(weights)):
        scale = rng.standard_exponential((size, len(weights) + 1))
        mass = scale[:, 1:] * weights
        if loose:
            mass[:, loose.rows] *= rng.gamma(1 / loose.variance, loose.variance, (size, 1))
        batches.append(statistic(mass, scale[:, 0]))
    return {
        name: _with_interval(defined(figure.value[0]), np.concatenate([batch[name] for batch in batches], axis=1))
        for name, figure in statistic(weights[None], np.zeros(1)).items()
    }


def _with_interval(value: float | None, draws: Floats) -> Estimate:
    lows, _, highs = draws
    if value is None or not np.isfinite([lows, highs]).all():
        return Estimate(value=value)
    low, high = np.quantile(lows, 0.025, method="lower"), np.quantile(highs, 0.975, method="higher")
    return Estimate(value=value, low=min(value, low), high=max(value, high))


def _gap(hits: Floats, false_hits: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(ndtri(hits) - ndtri(false_hits))


def _mean(values: Floats, weights: Floats) -> float | None:
    return defined(ratio(values @ weights, weights.sum()))


def _bins(confidence: Floats, weights: Floats) -> Floats:
    """Which rows are in which bin of about equal mass. Tied rows share one."""
    edges = np.quantile(confidence, np.arange(1, BINS) / BINS, weights=weights, method="inverted_cdf")
    bins = np.searchsorted(edges, confidence)
    return np.asarray(bins[:, None] == np.unique(bins), dtype=np.float64)
