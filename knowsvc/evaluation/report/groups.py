"""Rows as arrays, and the figures of one group of rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knowsvc.evaluation.report.exact import exact_share
from knowsvc.evaluation.report.faithful import Faithful
from knowsvc.evaluation.report.schema import Figures, Group, Scorer
from knowsvc.evaluation.rows import Row
from knowsvc.stats.bootstrap import Estimate, Statistic, estimate
from knowsvc.stats.tally import FlagTally, Floats, Ranking

# Whose figure it is (a scorer, or the whole group), and the figure.
Key = tuple[str, str]
ACCURACY = ("group", "accuracy")
_GAIN = ("group", "auroc_gain")

YES_FROM = 0.5


class Scored(NamedTuple):
    score: Floats
    yes: NDArray[np.bool_]


class RowArrays:
    """What the figures need of each row. A missing score is 0 and a No, so every scorer sees every row."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.correct = np.array([row.correct for row in rows], dtype=bool)
        confidence = np.array([row.confidence for row in rows], dtype=np.float64)
        knows = np.array([row.knows for row in rows], dtype=bool)
        self.scorers: dict[Scorer, Scored] = {"final": Scored(np.nan_to_num(confidence), knows)}
        self._add("meta", signal(rows, "meta_yes"))
        self._add("logprob", np.exp(np.minimum(signal(rows, "mean_logprob"), 0)))
        self.faithful = Faithful(rows) if any(row.beliefs for row in rows) else None

    def _add(self, scorer: Scorer, score: Floats) -> None:
        if not np.isnan(score).all():
            self.scorers[scorer] = Scored(np.nan_to_num(score), score >= YES_FROM)

    def statistic(self) -> Statistic[Key]:
        rankings = {name: Ranking(self.correct, scored.score) for name, scored in self.scorers.items()}

        def figures(counts: Floats) -> dict[Key, Floats]:
            found = {ACCURACY: counts @ self.correct / len(self.correct)}
            for name, scored in self.scorers.items():
                scores = rankings[name].tally(counts)
                flags = FlagTally.of(self.correct, scored.yes, counts)
                found |= {
                    (name, "auroc"): scores.auroc(),
                    (name, "ece"): scores.ece(),
                    (name, "brier"): scores.brier(),
                    (name, "aurc"): scores.aurc(),
                    (name, "d_prime"): flags.d_prime(),
                    (name, "alignment"): flags.alignment(),
                    (name, "yes_ratio"): flags.yes_ratio(),
                    (name, "yes_failure"): flags.yes_failure(),
                    (name, "no_failure"): flags.no_failure(),
                }
            if "logprob" in self.scorers:
                found[_GAIN] = found["final", "auroc"] - found["logprob", "auroc"]
            return found | (self.faithful.figures(counts) if self.faithful else {})

        return figures

    def summary(self) -> Group:
        """The figures of these rows. A share's interval is exact, and the others are from resamples."""
        estimates = estimate(self.statistic(), len(self.correct))
        estimates[ACCURACY] = exact_share(self.correct)
        for name, (_, yes) in self.scorers.items():
            estimates[name, "alignment"] = exact_share(yes == self.correct)
            estimates[name, "yes_ratio"] = exact_share(yes)
            estimates[name, "yes_failure"] = exact_share(~self.correct[yes])
            estimates[name, "no_failure"] = exact_share(self.correct[~yes])
        return self.group(estimates)

    def group(self, estimates: Mapping[Key, Estimate]) -> Group:
        """The estimates of `statistic`, or of its difference from another run's, as a `Group`."""
        return Group(
            n=len(self.correct),
            accuracy=estimates[ACCURACY],
            scorers={
                name: Figures(**{figure: estimates[name, figure] for figure in Figures.model_fields})
                for name in self.scorers
                if (name, "auroc") in estimates
            },
            auroc_gain=estimates.get(_GAIN),
            faithful=self.faithful.summary(estimates) if self.faithful else None,
        )


def signal(rows: Sequence[Row], name: str) -> Floats:
    """One signal of each row, NaN where it is absent."""
    return np.array([row.signals.get(name) for row in rows], dtype=np.float64)
