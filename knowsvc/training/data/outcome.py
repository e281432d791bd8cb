"""How a model did on some questions."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knowsvc.evaluation.report.groups import YES_FROM
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import Json
from knowsvc.stats import metrics


class Outcome(NamedTuple):
    """For each question, whether the answer was right and what the meta pass said. An ungraded answer is wrong."""

    correct: NDArray[np.bool_]
    # The meta pass's P(Yes) / (P(Yes) + P(No)).
    meta_yes: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        return cls(
            np.array([bool(row.correct) for row in rows]), np.array([row.signals.get("meta_yes", 0.0) for row in rows])
        )

    @property
    def said_yes(self) -> NDArray[np.bool_]:
        return self.meta_yes >= YES_FROM

    def figures(self) -> Json:
        return {
            "d_prime": metrics.d_prime(self.correct, self.said_yes),
            "yes_ratio": float(self.said_yes.mean()),
            "auroc": metrics.auroc(self.correct, self.meta_yes),
            "accuracy": float(self.correct.mean()),
        }
