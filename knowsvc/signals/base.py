"""What a signal source is, and the evidence that it reads."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

from knowsvc.chat.draft import Draft, Token
from knowsvc.chat.request import ChatRequest
from knowsvc.chat.states import States
from knowsvc.engines.base import Engine
from knowsvc.protocol import Abstention, Json, Reason
from knowsvc.signals.probes import Probes

Signals = dict[str, float]


class Unscorable(Exception):
    """A source's word that the answer must fail closed."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class PassResult(NamedTuple):
    """What a source's own pass gave. `value` is anything that JSON can hold, since a recording stores it."""

    value: Any = None
    states: States | None = None
    failure: Reason | None = None


@dataclass(frozen=True)
class Evidence:
    """All that the model showed about one answer. From here to the verdict, nothing needs a model."""

    question: str
    draft: Draft
    # By the name of the source that ran it.
    passes: Mapping[str, PassResult] = field(default_factory=dict)

    def read_out(self, probes: Probes, depths: Sequence[int]) -> Self:
        """From evidence with the states themselves, to what an engine gives through the readout of these probes."""

        def projected(states: States | None) -> States | None:
            return None if states is None else probes.project(states, depths)

        passes = {name: result._replace(states=projected(result.states)) for name, result in self.passes.items()}
        return replace(self, draft=replace(self.draft, states=projected(self.draft.states)), passes=passes)


@dataclass(frozen=True)
class Claim:
    """The part of an answer that is being scored: all of it, or one sentence."""

    evidence: Evidence
    text: str
    tokens: list[Token]
    # The probes whose readout gave the evidence's states.
    probes: Probes | None = None


class Offer(NamedTuple):
    """What decides, before the model runs, which sources a request can have."""

    options: Abstention
    has_states: bool = False
    states_confidence: bool = False


@dataclass(frozen=True)
class PassContext:
    """What a source needs to run a pass of its own."""

    request: ChatRequest
    # The engine as the release changes it for the meta pass.
    meta_engine: Engine
    meta_prompt: str
    # Gives a further completion, as the direct pass would.
    complete: Callable[[Json], Awaitable[Json]]


class Source(ABC):
    """A source of signals: named numbers that a calibration's head can read.

    Every source gets the answer's tokens with their top logprobs. One that needs more runs a pass of its own.
    """

    name: ClassVar[str]
    # The signals that a head may read. +1 marks one that speaks for the answer, -1 against it, and 0 either way.
    directions: ClassVar[Mapping[str, int]]
    # Some requests lack an optional source, so a calibration has heads both with and without it.
    optional: ClassVar[bool] = False
    # The other sources without which it has nothing to read.
    needs: ClassVar[tuple[str, ...]] = ()
    # One that does not read the answer can decide early.
    reads_answer: ClassVar[bool] = True
    reads_states: ClassVar[bool] = False

    def is_offered(self, offer: Offer) -> bool:
        return True

    def beside(self, context: PassContext) -> Awaitable[PassResult] | None:
        """Its pass that runs while the answer is written, if it has one."""
        return None

    @abstractmethod
    def read(self, claim: Claim) -> Signals:
        """Whatever of its signals the evidence allows. It may raise `Unscorable`."""
