"""Everything that decides which weights a run ends with."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from knowsvc.errors import KnowsvcError

ScopeName = Literal["meta", "full"]
RewardName = Literal["joint", "correctness", "alignment", "balanced", "brier", "balanced-brier"]
MethodName = Literal["evolution", "gradient"]


@dataclass(frozen=True)
class Recipe:
    scope: ScopeName
    method: MethodName
    reward: RewardName
    steps: int
    population: int
    batch: int
    sigma: float
    learning_rate: float
    seed: int = 0

    @staticmethod
    def of(scope: ScopeName, method: MethodName = "evolution", **flags: Any) -> "Recipe":
        """The scope's defaults, overridden by each flag that was given."""
        given = {name: value for name, value in flags.items() if value is not None}
        defaults = _DEFAULTS[scope]
        if method == "gradient":
            for name in given.keys() & {"population", "sigma", "reward"}:
                raise KnowsvcError(f"--{name} has no effect on --method gradient")
            defaults = replace(defaults, learning_rate=_ADAM_RATES[scope])
        recipe = replace(defaults, method=method, **given)
        if recipe.population % 2:
            raise KnowsvcError("--population must be even: its members come in opposite pairs")
        if recipe.sigma <= 0 or recipe.learning_rate <= 0:
            raise KnowsvcError("--sigma and --learning-rate must be above 0")
        if (scope, recipe.reward) == ("meta", "correctness"):
            raise KnowsvcError("--scope meta cannot change an answer, so --reward correctness would train nothing")
        return recipe


# The full scope's sizes are the paper's. Its reward is not: that one collapses to always No on a weak model.
_DEFAULTS = {
    "full": Recipe(
        "full", "evolution", "balanced", steps=300, population=32, batch=256, sigma=1e-3, learning_rate=5e-4
    ),
    "meta": Recipe(
        "meta", "evolution", "balanced-brier", steps=300, population=128, batch=512, sigma=0.05, learning_rate=0.025
    ),
}
_ADAM_RATES = {"full": 2e-5, "meta": 5e-3}
