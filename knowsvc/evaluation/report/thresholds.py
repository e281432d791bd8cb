"""What a server would deliver at each threshold."""

from collections.abc import Sequence

import numpy as np

from knowsvc.evaluation.report.exact import exact_share, shortest_threshold
from knowsvc.evaluation.report.schema import AtThreshold
from knowsvc.evaluation.rows import Row
from knowsvc.stats import metrics

# A shorter run of right answers at the top is too easily luck.
MIN_ANSWERED = 20
# A reply that claims nothing passes every threshold below 1.
_NO_CLAIM = float(np.nextafter(1, 0))


class Served:
    """The replies of a run that a threshold acts on. Small talk is among them, though it has no grade."""

    def __init__(self, rows: Sequence[Row]) -> None:
        rows = [row for row in rows if row.has_verdict and (row.reason == "no_claim" or not row.is_ungraded)]
        self._scores = np.array([_score(row) for row in rows], dtype=np.float64)
        self._graded = np.array([row.correct is not None for row in rows], dtype=bool)
        self._correct = np.array([bool(row.correct) for row in rows], dtype=bool)

    def cut(self, threshold: float) -> AtThreshold:
        passed = self._scores >= threshold
        error = exact_share(~self._correct[passed & self._graded])
        return AtThreshold(threshold=threshold, answered=int(passed.sum()), coverage=float(passed.mean()), error=error)

    def most_lenient_cut(self, target: float) -> AtThreshold | None:
        curve = metrics.risk_coverage(self._correct[self._graded], self._scores[self._graded])
        met = curve.threshold[(curve.risk <= target) & (curve.coverage >= MIN_ANSWERED / self._graded.sum())]
        return self.cut(shortest_threshold(self._scores, float(met[-1]))) if met.size else None


def _score(row: Row) -> float:
    return _NO_CLAIM if row.reason == "no_claim" else row.confidence or 0
