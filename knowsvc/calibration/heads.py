"""A calibration: small logistic models from signals to the probability of being right, stored as JSON."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from knowsvc.calibration.risk import RiskBound
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.protocol import Abstention, Language
from knowsvc.signals.logprobs import SIGNALS_VERSION

# Which signals a request has: both passes, the meta pass alone, or both with extra samples or a hidden state.
HeadName = Literal["after", "early", "samples", "probe"]
PROBE_SIGNAL = "state_probe"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Term(_Stored):
    """A signal is held to the range that the fit saw, so an unusual answer cannot run away with the result."""

    weight: float
    low: float
    high: float


class Head(_Stored):
    bias: float
    terms: dict[str, Term]
    rows: int
    bound: RiskBound | None = None

    def logit(self, signals: Mapping[str, float]) -> float:
        """Raises `KeyError` for a signal that is missing."""
        held = (term.weight * min(max(signals[name], term.low), term.high) for name, term in self.terms.items())
        return self.bias + sum(held)

    def confidence(self, signals: Mapping[str, float]) -> float:
        return (1 + math.tanh(self.logit(signals) / 2)) / 2


class StateProbe(_Stored):
    """From an answer's mean hidden state to one signal: the log-odds that it is right."""

    bias: float
    weights: list[float]

    def __call__(self, state: NDArray[np.floating]) -> float:
        return self.bias + float(np.dot(self.weights, state))


class Calibration(_Stored):
    format: Literal[1] = 1
    source: Literal["shipped", "own"]
    model: ModelIdentity
    signals_version: int = SIGNALS_VERSION
    # The first is the language of a request that names none.
    meta_prompts: dict[Language, str]
    heads: dict[HeadName, Head]
    probe: StateProbe | None = None

    def mismatch(self, served: ModelIdentity) -> str | None:
        """Why this calibration does not hold for the served model, if it doesn't."""
        if self.signals_version != SIGNALS_VERSION:
            return f"it was fitted on version {self.signals_version} of the signals, not {SIGNALS_VERSION}"
        if any(META_PROMPTS[language] != prompt for language, prompt in self.meta_prompts.items()):
            return "it was fitted with another meta prompt"
        return self.model.mismatch(served)

    @property
    def language(self) -> Language:
        return next(iter(self.meta_prompts), "en")


def signals_key(model: ModelIdentity, changes: str, language: Language) -> str:
    """Equal for two verdicts whose signals one calibration can be fitted on. `changes` names a release's weights."""
    return digest(f"{model.key} {changes} {SIGNALS_VERSION} {META_PROMPTS[language]}")


def head_names(options: Abstention, *, has_state: bool) -> list[HeadName]:
    """The heads that a request has the signals for, the richest first."""
    if options.decide == "early":
        return ["early"]
    offered: dict[HeadName, bool] = {"samples": bool(options.samples), "probe": has_state, "after": True}
    return [name for name, usable in offered.items() if usable]
