"""What a signal source is, and the evidence that it reads."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

from knowsvc.chat.draft import Draft, Token
from knowsvc.chat.leaves import Leaf, call_leaves, json_leaves
from knowsvc.chat.passages import Passage
from knowsvc.chat.request import ChatRequest
from knowsvc.chat.states import States
from knowsvc.claims.outline import Outline
from knowsvc.common.threads import cached_property
from knowsvc.engines.base import Engine
from knowsvc.protocol import Abstention, Json, Reason, TaskName
from knowsvc.signals.probes import Probes
from knowsvc.signals.readout import MetaReadout
from knowsvc.signals.tokens import new_words, words_of
from knowsvc.tasks import Prompt, Task
from knowsvc.text.novelty import word_set
from knowsvc.text.support import Support, support
from knowsvc.text.words import Span

Signals = dict[str, float]
# A change to what any signal means needs a new version. A new signal needs none.
SIGNALS_VERSION = 1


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

    prompt: Prompt
    task: Task
    draft: Draft
    # By the name of the source that ran it.
    passes: Mapping[str, PassResult] = field(default_factory=dict)
    # Set where the answer is prose, whose parts have been read.
    given_outline: Outline | None = None

    @property
    def has_states(self) -> bool:
        """Whether the engine gave the answer's states, and the check pass's if that ran."""
        check = self.passes.get("check")
        return self.draft.states is not None and (not check or bool(check.failure) or check.states is not None)

    @cached_property
    def outline(self) -> Outline:
        return self.given_outline or Outline.unread(self.draft.answer)

    @cached_property
    def sentences(self) -> list[Span]:
        """The spans of all its parts, in the answer."""
        return [(part.start, part.end) for part in self.outline.parts]

    @cached_property
    def claims(self) -> list[list[Span]]:
        """The parts of the answer that its task scores. A fit learns from the first."""
        return self.task.claims(self.prompt, self.draft.answer, self.outline.scored, self.is_supported)

    @cached_property
    def first_position(self) -> int:
        """The position of the token at which its claims begin. A greeting before them does not count."""
        greets = self.outline.kind == "claim" and any(part.kind != "claim" for part in self.outline.parts[:1])
        tokens = self.draft.tokens_at(self.outline.scored[:1]) if greets else []
        return (tokens or self.draft.answer_tokens)[0].position

    @property
    def is_cut_off(self) -> bool:
        """Whether a claim is. An offer of more help that is cut off takes nothing from the claims before it."""
        ends_in_claim = self.outline.kind != "claim" or all(part.kind == "claim" for part in self.outline.parts[-1:])
        return self.draft.cut_off and ends_in_claim

    def is_supported(self, sentence: Span) -> bool:
        """A cut-off sentence may be too short to match a passage, so only a stray name or number tells against it."""
        found = self.support.get(sentence)
        if found and self.draft.cut_off and sentence == self.sentences[-1]:
            return found.span is not None or not found.measures["stray_name"]
        return bool(found and found.span)

    @cached_property
    def support(self) -> dict[Span, Support[Passage]]:
        """For each sentence, what the passages say of it."""
        texts = [self.draft.answer[start:end] for start, end in self.sentences]
        found = support(self.prompt.question, self.prompt.passages, self.prompt.index, texts)
        return dict(zip(self.sentences, found, strict=True))

    @cached_property
    def leaves(self) -> list[Leaf]:
        """Those of its calls, or else of its JSON. It raises `Malformed` where there are none to score."""
        prompt = self.prompt
        if self.draft.calls or (prompt.schema is None and prompt.is_called_by(self.draft)):
            return call_leaves(self.draft, prompt.functions, forced=prompt.forces_tool)
        return json_leaves(self.draft, prompt.schema)

    def read_out(self, probes: Probes, depths: Sequence[int]) -> Self:
        """From evidence with the states themselves, to what an engine gives through the readout of these probes."""

        def projected(states: States | None) -> States | None:
            return None if states is None else probes.project(states, depths)

        passes = {name: result._replace(states=projected(result.states)) for name, result in self.passes.items()}
        return replace(self, draft=replace(self.draft, states=projected(self.draft.states)), passes=passes)


@dataclass(frozen=True)
class Claim:
    """The part of an answer that is being scored."""

    evidence: Evidence
    # In the answer.
    spans: Sequence[Span] = ()
    # It stands for all of the answer, and not for one of its sentences.
    is_whole: bool = True
    # The probes whose readout gave the evidence's states.
    probes: Probes | None = None
    # For a structured answer: each leaf's log-odds of being right, by the name of the source that reads them.
    leaf_log_odds: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        return " ".join(self.evidence.draft.answer[start:end] for start, end in self.spans)

    @cached_property
    def tokens(self) -> list[Token]:
        return self.evidence.draft.tokens_at(self.spans)

    @cached_property
    def new_words(self) -> list[list[Token]]:
        """The tokens of each word that it adds to the question."""
        new = new_words(list(words_of(self.tokens)), word_set(self.evidence.prompt.question))
        return [self.tokens[word.tokens.start : word.tokens.stop] for word in new]


class Offer(NamedTuple):
    """What decides, before the model runs, which sources a request can have."""

    options: Abstention
    task: TaskName = "recall"
    has_states: bool = False
    states_confidence: bool = False
    # A grammar allows only the listed choices.
    has_labels: bool = False
    # The model can be made to say Yes or No without thinking first.
    answers_at_once: bool = True

    @property
    def is_structured(self) -> bool:
        """A program will read the answer, and what was fitted on free text does not hold for it."""
        return self.task == "fields" or (self.task == "choice" and self.has_labels)


@dataclass(frozen=True)
class PassContext:
    """What a source needs to run a pass of its own."""

    request: ChatRequest
    # The engine as the release changes it, for the direct pass and for the meta pass.
    direct_engine: Engine
    meta_engine: Engine
    meta_prompt: str
    # Gives a further completion, as the direct pass would.
    complete: Callable[[Json], Awaitable[Json]]
    meta_readout: MetaReadout | None = None


class Source(ABC):
    """A source of signals: named numbers that a calibration's head can read.

    Every source gets the answer's tokens with their top logprobs. One that needs more runs a pass of its own.
    """

    name: ClassVar[str]
    # The signals that a head may read. +1 marks one that speaks for the answer, -1 against it, and 0 either way.
    directions: ClassVar[Mapping[str, int]]
    # Some requests lack an optional source, so a calibration has heads both with and without it.
    optional: ClassVar[bool] = False
    # A fit leaves this source out where it has that other one.
    replaced_by: ClassVar[str | None] = None
    # The other sources without which it has nothing to read.
    needs: ClassVar[tuple[str, ...]] = ()
    # One that does not read the answer can decide early.
    reads_answer: ClassVar[bool] = True
    # It runs only where the head reads it, or the request asks for it. The others always do, for later fits on labels.
    on_demand: ClassVar[bool] = False
    # Whether it is for structured answers or for free text. None stands for both.
    structured: ClassVar[bool | None] = False

    def is_offered(self, offer: Offer) -> bool:
        return True

    def is_asked_for(self, options: Abstention) -> bool:
        return False

    def beside(self, context: PassContext) -> Awaitable[PassResult] | None:
        """Its pass that runs while the answer is written, if it has one."""
        return None

    def after(self, context: PassContext, draft: Draft) -> Awaitable[PassResult] | None:
        """Its pass that runs once an answer is whole, if it has one."""
        return None

    @abstractmethod
    def read(self, claim: Claim) -> Signals:
        """Whatever of its signals the evidence allows. It may raise `Unscorable`."""


def read(sources: Iterable[Source], claim: Claim) -> tuple[Signals, Reason | None]:
    """The signals of every source whose pass did not fail, and the first reason that one gives to fail closed."""
    signals: Signals = {}
    reason = None
    for source in sources:
        if (result := claim.evidence.passes.get(source.name)) is None or not result.failure:
            try:
                signals |= source.read(claim)
            except Unscorable as error:
                reason = reason or error.reason
    return signals, reason
