"""A calibration: small logistic models from signals to the probability of being right, stored as JSON."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from knowsvc.calibration.joining import USUAL_EXPONENT
from knowsvc.calibration.risk import RiskBound
from knowsvc.calibration.spread import Spread
from knowsvc.chat.prompts import CHECK_PROMPT, FORMAT_1_META_PROMPTS, FORMAT_2_CHECK_PROMPT, META_PROMPTS
from knowsvc.claims import traits
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.protocol import Language, TaskName
from knowsvc.signals.base import SIGNALS_VERSION
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.probes import ANY_TASK, PoolWeights, Probe

Origin = Literal["shipped", "own"]

OUTDATED = (
    "This calibration is from an earlier version, and judges a reply by its English words and not by its meaning. "
    "A refit would gain: run `knowsvc calibrate` again"
)

_WORD_SIGNALS_VERSION = 1
# Format 1 knew its heads by name, and not by their sources.
_FORMAT_1_SOURCES = {
    "early": ("meta",),
    "after": ("meta", "logprobs"),
    "samples": ("meta", "logprobs", "samples"),
    "probe": ("meta", "logprobs", "probe"),
}


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Term(_Stored):
    """One signal's weight. It is held to the range that the fit saw, so an unusual answer cannot run away."""

    weight: float
    low: float
    high: float


class Head(_Stored):
    """A logistic model from the signals of some sources to the probability that a claim is right."""

    sources: tuple[str, ...] = _FORMAT_1_SOURCES["after"]
    # The tasks that it was fitted on. None stands for all free text, as in format 1.
    tasks: tuple[TaskName, ...] | None = None
    # Set where it was taken over from a calibration of another origin.
    origin: Origin | None = None
    # False where it was fitted on the suite, for a task on which such a fit is not known to carry over.
    calibrates: bool = True
    # The traits of the replies that it is calibrated for.
    covers: tuple[str, ...] = traits.GENERAL
    # A model gave the grades that it was fitted on, or some of them.
    model_labelled: bool = False
    bias: float
    terms: dict[str, Term]
    rows: int
    # How the confidences of those rows were spread. Live traffic is held against it.
    spread: Spread | None = None
    bound: RiskBound | None = None
    # Set where it was fitted on JSON, on calls or under a grammar of choices.
    structured: bool = False
    # How its claims' confidences make the reply's. See `joining.py`.
    exponent: float = USUAL_EXPONENT
    # A signal that its log-odds never exceed.
    ceiling: str | None = None

    @property
    def decides_early(self) -> bool:
        return self.sources == (MetaPass.name,)

    def logit(self, signals: Mapping[str, float]) -> float:
        """Raises `KeyError` for a signal that is missing."""
        held = (term.weight * min(max(signals[name], term.low), term.high) for name, term in self.terms.items())
        return min(self.bias + sum(held), signals[self.ceiling] if self.ceiling else math.inf)

    def confidence(self, signals: Mapping[str, float]) -> float:
        return sigmoid(self.logit(signals))

    def reading(self, signal: str, in_place_of: str) -> "Head":
        terms = {signal if name == in_place_of else name: term for name, term in self.terms.items()}
        return self.model_copy(update={"terms": terms})


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def best_head(
    heads: Iterable[Head], task: TaskName, sources: Sequence[str], *, structured: bool = False
) -> Head | None:
    """The task's head that reads most of these sources, and no other. Between equals, the earlier sources count."""
    own = (head for head in heads if task in (head.tasks or [task]) and head.structured == structured)
    usable = (head for head in own if set(head.sources) <= set(sources))
    return min(usable, key=lambda head: (-len(head.sources), sorted(map(sources.index, head.sources))), default=None)


class _Format1Probe(_Stored):
    """A probe on the mean of all an answer's states, at the engine's default depth."""

    bias: float
    weights: list[float]


class Calibration(_Stored):
    format: Literal[1, 2, 3] = 3
    source: Origin
    # It was fitted on the built-in suite. One that was fitted on real questions is taken to be better.
    from_suite: bool = False
    model: ModelIdentity
    signals_version: int = SIGNALS_VERSION
    # The first is the language of a request that names none.
    meta_prompts: dict[Language, str]
    check_prompt: str = CHECK_PROMPT
    # Their names are for people.
    heads: dict[str, Head]
    # The reader that it was fitted with, if any head reads one.
    reader: str | None = None
    # In format 2, the heads on one leaf of a structured answer.
    leaf_heads: dict[str, Head] = {}
    probes: dict[str, Probe] = {}
    probe: _Format1Probe | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in_earlier_formats(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and stored.get("format") in (1, 2):
            stored = {"signals_version": _WORD_SIGNALS_VERSION, "check_prompt": FORMAT_2_CHECK_PROMPT} | stored
        if isinstance(stored, dict) and stored.get("format") == 1 and isinstance(stored.get("heads"), dict):
            heads = {
                name: {"sources": _FORMAT_1_SOURCES.get(name), **head} if isinstance(head, dict) else head
                for name, head in stored["heads"].items()
            }
            return stored | {"heads": heads}
        return stored

    def meta_prompt(self, language: Language) -> str:
        """The instruction that it was fitted with, or for another language that of its time."""
        return self.meta_prompts.get(language, (FORMAT_1_META_PROMPTS if self.format == 1 else META_PROMPTS)[language])

    def head_for(self, task: TaskName, sources: Sequence[str], *, structured: bool = False) -> Head | None:
        return best_head(self.heads.values(), task, sources, structured=structured)

    @property
    def tasks(self) -> list[TaskName]:
        return list(dict.fromkeys(task for head in self.heads.values() for task in head.tasks or ()))

    @property
    def needs_word_rules(self) -> bool:
        """Whether it is from before format 3. Such a one must serve as it always did."""
        return self.format < 3

    @property
    def has_probes(self) -> bool:
        return bool(self.probe or self.probes)

    def all_probes(self, default_depth: int) -> dict[str, Probe]:
        if self.probe is None:
            return self.probes
        pools = {"all": PoolWeights(depth=default_depth, weights=self.probe.weights)}
        return {ANY_TASK: Probe(bias=self.probe.bias, pools=pools)}

    def mismatch(self, served: ModelIdentity) -> str | None:
        """Why this calibration does not hold for the served model, if it doesn't."""
        version = _WORD_SIGNALS_VERSION if self.needs_word_rules else SIGNALS_VERSION
        if self.signals_version != version:
            return f"it was fitted on version {self.signals_version} of the signals, not {version}"
        check_prompt = FORMAT_2_CHECK_PROMPT if self.needs_word_rules else CHECK_PROMPT
        known = {*META_PROMPTS.items(), *FORMAT_1_META_PROMPTS.items()}
        if not known.issuperset(self.meta_prompts.items()) or self.check_prompt != check_prompt:
            return "it was fitted with another meta prompt"
        return self.model.mismatch(served)

    @property
    def language(self) -> Language:
        return next(iter(self.meta_prompts), "en")


def signals_key(model_key: str, changes: str, meta_prompt: str, version: int | None = None) -> str:
    """Equal for two verdicts whose signals one calibration can be fitted on. `changes` names a release's weights."""
    return digest(f"{model_key} {changes} {version or SIGNALS_VERSION} {meta_prompt}")
