"""The rows' stated and internal confidences as arrays, and the figures of how well they match."""

from collections.abc import Mapping, Sequence

import numpy as np

from knowsvc.evaluation.report.schema import FaithfulFigures
from knowsvc.evaluation.rows import Row
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.faithfulness import cmfg
from knowsvc.stats.tally import Floats

_CONSTANTS = np.arange(11) / 10


class Faithful:
    """Over the rows that have a confidence for some sentence. A row counts once, with the means of its sentences."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._has = np.array([bool(row.beliefs) for row in rows])
        self._sentences = [
            np.array([(each.stated, each.belief) for each in row.beliefs]) for row in rows if row.beliefs
        ]
        self.stated, self.belief = np.array([pairs.mean(0) for pairs in self._sentences]).T
        self._own = self._faithfulness()
        self._constant = float(max(_CONSTANTS, key=lambda constant: cmfg(self.belief, self._faithfulness(constant))))
        self._of_constant = self._faithfulness(self._constant)

    def figures(self, counts: Floats) -> dict[tuple[str, str], Floats]:
        draws = [np.repeat(np.arange(len(self.belief)), each[self._has].astype(int)) for each in counts]
        return {
            ("faithful", "cmfg"): np.array([cmfg(self.belief[rows], self._own[rows]) for rows in draws]),
            ("faithful", "constant_cmfg"): np.array([cmfg(self.belief[at], self._of_constant[at]) for at in draws]),
            ("faithful", "faithfulness"): np.array([self._own[rows].mean() if rows.size else np.nan for rows in draws]),
            ("faithful", "scored"): counts @ self._has / len(self._has),
        }

    def summary(self, estimates: Mapping[tuple[str, str], Estimate]) -> FaithfulFigures | None:
        found = {name: estimate for (whose, name), estimate in estimates.items() if whose == "faithful"}
        return FaithfulFigures(constant=self._constant, **found) if found else None

    def _faithfulness(self, constant: float | None = None) -> Floats:
        gaps = (np.abs((pairs[:, 0] if constant is None else constant) - pairs[:, 1]) for pairs in self._sentences)
        return np.array([1 - gap.mean() for gap in gaps])
