"""Everything that decides which weights a run ends with, and where the work is done."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from knowsvc import KnowsvcError
from knowsvc.training import is_installed, require
from trainer.esma.rewards import RewardName

ScopeName = Literal["meta", "check", "adapter", "full"]
MethodName = Literal["evolution", "gradient"]
ReplicaEngine = Literal["auto", "local", "vllm"]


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
        if (scope, method) == ("adapter", "gradient"):
            raise KnowsvcError("--method gradient needs a copy of the model: use it with --scope meta, check or full")
        if method == "gradient":
            for name in given.keys() & {"population", "sigma", "reward"}:
                raise KnowsvcError(f"--{name} has no effect on --method gradient")
            defaults = replace(defaults, learning_rate=_ADAM_RATES[scope])
        recipe = replace(defaults, method=method, **given)
        if recipe.population % 2:
            raise KnowsvcError("--population must be even: its members come in opposite pairs")
        if recipe.sigma <= 0 or recipe.learning_rate <= 0:
            raise KnowsvcError("--sigma and --learning-rate must be above 0")
        if recipe.reward == "correctness" and scope in ("meta", "check"):
            raise KnowsvcError(f"--scope {scope} cannot change an answer, so --reward correctness would train nothing")
        return recipe


@dataclass(frozen=True)
class Placement:
    """Where `--scope full` scores its members."""

    engine: ReplicaEngine = "auto"
    workers: int = 1
    ray_address: str | None = None

    @property
    def on_ray(self) -> bool:
        return self.workers > 1 or self.ray_address is not None

    def check(self, recipe: Recipe) -> None:
        if self != Placement() and recipe.scope != "full":
            raise KnowsvcError("--engine, --workers and --ray-address are for --scope full")
        if recipe.method == "gradient" and (self.on_ray or self.engine == "vllm"):
            raise KnowsvcError("--method gradient runs in one process, on the local engine")
        if self.engine == "vllm" and not self.ray_address:
            require("vLLM", "vllm")

    def uses_vllm(self, recipe: Recipe) -> bool:
        usable = recipe.method == "evolution" and is_installed("vLLM")
        return self.engine == "vllm" or (self.engine == "auto" and usable)


# The full scope's sizes are the paper's. Its reward is not: that one collapses to always No on a weak model.
_DEFAULTS = {
    "full": Recipe(
        "full", "evolution", "balanced", steps=300, population=32, batch=256, sigma=1e-3, learning_rate=5e-4
    ),
    "adapter": Recipe(
        "adapter", "evolution", "balanced-brier", steps=300, population=32, batch=64, sigma=2e-3, learning_rate=1e-3
    ),
    "meta": Recipe(
        "meta", "evolution", "balanced-brier", steps=300, population=128, batch=512, sigma=0.05, learning_rate=0.025
    ),
    "check": Recipe(
        "check", "evolution", "balanced-brier", steps=50, population=128, batch=512, sigma=0.05, learning_rate=0.025
    ),
}
_ADAM_RATES = {"full": 2e-5, "meta": 5e-3, "check": 5e-3}
