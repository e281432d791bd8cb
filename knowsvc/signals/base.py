"""What a signal source is, and the evidence that it reads."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, cast

from knowsvc.chat.draft import Draft
from knowsvc.chat.leaves import Leaf, Malformed
from knowsvc.chat.request import ChatRequest
from knowsvc.chat.states import States
from knowsvc.claims.outline import Outline
from knowsvc.common.threads import cached_property
from knowsvc.engines.base import Engine
from knowsvc.engines.encoders import Encoders
from knowsvc.protocol import Abstention, Json, Reason, TaskName
from knowsvc.signals import claims
from knowsvc.signals.claims import Claim
from knowsvc.signals.probes import Probes
from knowsvc.signals.readout import MetaReadout
from knowsvc.signals.words import Words
from knowsvc.tasks import Layout, Prompt, Task, task_of
from knowsvc.tasks.layout import Passage
from knowsvc.text.words import words

_T = TypeVar("_T")
Signals = dict[str, float]
# A change to what any signal means needs a new version. A new signal needs none.
SIGNALS_VERSION = 2
# How many of a reply's claims get a further reading, by the reader or by the check pass.
MOST_READ = 32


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
    """All that the models showed about one answer. From here to the verdict, nothing needs a model."""

    prompt: Prompt
    layout: Layout
    task: Task
    draft: Draft
    # By the name of the source that ran it.
    passes: Mapping[str, PassResult] = field(default_factory=dict)
    # Set where the answer is prose, whose parts have been read.
    given_outline: Outline | None = None
    # The probes whose readout gave the states. Without them, those are the states themselves.
    probes: Probes | None = None

    @cached_property
    def outline(self) -> Outline:
        return self.given_outline or Outline.unread(self.draft.answer)

    @cached_property
    def leaves(self) -> list[Leaf]:
        """It raises `Malformed` where there are none to score."""
        return self.prompt.leaves_of(self.draft)

    @cached_property
    def claims(self) -> list[Claim]:
        """Where no part is a claim, all of them stand in, for a request that has every reply scored."""
        if self.task.has_leaves:
            try:
                return claims.of_leaves(self.leaves)
            except Malformed:
                return []
        if self.draft.is_empty:
            return []
        if self.task.is_structured:
            return claims.of_label(self.task, self.draft)
        return claims.of_prose(self.task, self.layout, self.draft, self.outline)

    @property
    def sources(self) -> tuple[Passage, ...]:
        """What its claims are held against. A field or an argument may come from anywhere in the request."""
        return self.prompt.everything if self.task.has_leaves else self.layout.passages

    @cached_property
    def asked(self) -> frozenset[str]:
        """The question's words."""
        return frozenset(words(self.layout.question))

    def words_of(self, claim: Claim) -> Words:
        if claim not in self._kept:
            asked = frozenset() if claim.leaf else self.asked
            has_citations = bool(claim.part and self.sources)
            self._kept[claim] = Words.of(self.draft, claim.span, claim.result, asked, has_citations)
        return cast(Words, self._kept[claim])

    def once(self, work: Callable[["Evidence"], _T]) -> _T:
        """What a source makes of the whole answer, worked out once for all its claims."""
        if work not in self._kept:
            self._kept[work] = work(self)
        return cast(_T, self._kept[work])

    def value_of(self, name: str, claim: Claim) -> Any:
        """This claim's entry in the result of a pass that has one for each. None where it was not read."""
        result = self.passes.get(name)
        if result is None or result.failure or claim.index >= len(result.value):
            return None
        return result.value[claim.index]

    def with_passes(self, passes: Mapping[str, PassResult]) -> Self:
        """It keeps what has been worked out of the answer."""
        fuller = replace(self)
        vars(fuller).update(vars(self), passes={**self.passes, **passes})
        return fuller

    def read_out(self, probes: Probes, depths: Sequence[int]) -> Self:
        """From evidence with the states themselves, to what an engine gives through the readout of these probes."""

        def projected(states: States | None) -> States | None:
            return None if states is None else probes.project(states, depths)

        passes = {name: result._replace(states=projected(result.states)) for name, result in self.passes.items()}
        draft = replace(self.draft, states=projected(self.draft.states))
        return replace(self, draft=draft, passes=passes, probes=probes)

    @cached_property
    def _kept(self) -> dict[object, object]:
        return {}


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
    has_passages: bool = False
    # The name of the reader that the server runs, if it runs one.
    reader: str | None = None

    @property
    def main_task(self) -> Task:
        return task_of(self.task, has_labels=self.has_labels)

    @property
    def is_structured(self) -> bool:
        return self.main_task.is_structured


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
    encoders: Encoders
    meta_readout: MetaReadout | None = None
    # What the check pass has said of each statement, with and without sources. A request may judge a claim again.
    checked: dict[tuple[str, bool], PassResult] = field(default_factory=dict)


class Source:
    """A source of signals: named numbers on one claim, which a calibration's head can read.

    Every source gets the tokens' numbers and states. One that needs more runs a pass of its own.
    """

    name: ClassVar[str]
    # The signals that a head may read. +1 marks one that speaks for the claim, -1 against it, and 0 either way.
    directions: ClassVar[Mapping[str, int]]
    # Some requests lack an optional source, so a calibration has heads both with and without it.
    optional: ClassVar[bool] = False
    # The other sources without which it has nothing to read.
    needs: ClassVar[tuple[str, ...]] = ()
    # One that does not read the answer can decide early.
    reads_answer: ClassVar[bool] = True
    # It reads only texts, so it can judge a reply that the served model cannot score.
    needs_no_model: ClassVar[bool] = False
    # It runs only where the head reads it, or the request asks for it. The others always do, for later fits on labels.
    on_demand: ClassVar[bool] = False
    # Whether it is for structured answers or for free text. None stands for both.
    structured: ClassVar[bool | None] = False

    def is_offered(self, offer: Offer) -> bool:
        return True

    def runs_unread(self, offer: Offer) -> bool:
        """Whether it runs even where the head does not read it."""
        return not self.on_demand

    def beside(self, context: PassContext) -> Awaitable[PassResult] | None:
        """Its pass that runs while the answer is written, if it has one."""
        return None

    def after(self, context: PassContext, evidence: Evidence) -> Awaitable[PassResult] | None:
        """Its pass that runs once the claims are known, if it has one."""
        return None

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        """Whatever of its signals the evidence allows. It may raise `Unscorable`."""
        raise NotImplementedError


def read(sources: Iterable[Source], claim: Claim, evidence: Evidence) -> Signals:
    """The signals of every source whose pass did not fail."""
    signals: Signals = {}
    for source in sources:
        result = evidence.passes.get(source.name)
        if result is None or not result.failure:
            signals |= source.read(claim, evidence)
    return signals
