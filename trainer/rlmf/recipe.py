"""Everything that decides which adapter an RLMF run ends with."""

from dataclasses import dataclass
from typing import Literal

# The formula of the authors' released code, the simpler Z · A, and plain GRPO.
Advantage = Literal["rlmf", "scaled", "grpo"]
Selection = Literal["metacognitive", "random"]


@dataclass(frozen=True)
class RlmfRecipe:
    advantage: Advantage = "rlmf"
    selection: Selection = "metacognitive"
    # The supervised stage: how many questions the lessons are made of, and the most sentences in one.
    lessons: int = 200
    sentences: int | None = None
    supervised_steps: int = 100
    supervised_rate: float = 1e-3
    # GRPO: how many questions are selected, and how many of them a step takes.
    questions: int = 500
    steps: int = 300
    batch: int = 2
    learning_rate: float = 1e-4
    kl: float = 0.1
    rank: int = 8
    # Only the top so many get the adapter.
    layers: int | None = None
    seed: int = 0
