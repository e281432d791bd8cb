"""What each sample of a question earns, and how far that is above the others'. The formulas are the authors'."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from knowsvc.training.data import Grading, MarkedClaim, Question
from trainer.rlmf.recipe import Advantage

WEIGHTS = {"faithfulness": 12, "strict_format": 3, "soft_format": 3, "correctness": 1, "factual_calibration": 1}
_CLOSE = 0.1 + 1e-9


@dataclass(frozen=True)
class Rollout:
    claims: list[MarkedClaim]
    correct: bool
    cut_off: bool = False

    @property
    def rewards(self) -> dict[str, float]:
        """Each from 0 to 1. A sentence with no confidence is not faithful at all."""
        stated = [claim.stated for claim in self.claims if claim.stated is not None]
        count = max(len(self.claims), 1)
        return {
            "faithfulness": sum(1 - gap**2 for gap in self._gaps) / count,
            "strict_format": float(len(stated) == count and not self.cut_off),
            "soft_format": len(stated) / count,
            "correctness": float(self.correct),
            "factual_calibration": 1 - (self.correct - fmean(stated)) ** 2 if stated else 0.0,
        }

    @property
    def reward(self) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.rewards.items())

    def insight(self, predicted: float) -> float:
        """Z: how well the model predicted the share of its sentences that are faithful."""
        return 1 - (predicted - sum(gap <= _CLOSE for gap in self._gaps) / max(len(self.claims), 1)) ** 2

    @property
    def _gaps(self) -> list[float]:
        return [abs(claim.stated - claim.belief) for claim in self.claims if claim.stated is not None]


async def grade(question: Question, replies: Sequence[tuple[str, bool]], grading: Grading) -> list[Rollout]:
    """`replies` has each sample's text, and whether it was cut off."""
    graded = await grading.claims(question, replies)
    return [Rollout(claims, correct, cut_off) for (claims, correct), (_, cut_off) in zip(graded, replies, strict=True)]


def needs_insight(group: Sequence[Rollout], kind: Advantage) -> list[bool]:
    """Whose advantage depends on its Z. The others need no self-assessment pass."""
    faithful, other = _centred(group)
    wanted = {"rlmf": faithful > 0, "scaled": faithful + other != 0, "grpo": np.zeros(len(group), dtype=bool)}
    return list(wanted[kind].tolist())


def advantages(group: Sequence[Rollout], insights: Sequence[float], kind: Advantage) -> NDArray[np.float64]:
    """The group's mean is subtracted, and nothing is divided by its deviation. Equal rewards give all 0."""
    (faithful, other), z = _centred(group), np.array(insights)
    if kind == "rlmf":
        return other + faithful * np.where(faithful > 0, 1 + z, 1)
    return (other + faithful) * (z if kind == "scaled" else 1)


def _centred(group: Sequence[Rollout]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The weighted faithfulness reward and the sum of the others, each less its mean."""
    faithful = np.array([WEIGHTS["faithfulness"] * sample.rewards["faithfulness"] for sample in group])
    other = np.array([sample.reward for sample in group]) - faithful
    return (faithful - faithful.mean()).round(12), (other - other.mean()).round(12)
