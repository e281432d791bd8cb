"""From signals to a verdict: the confidence, the threshold, and what happens to the answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Calibration, Head, Origin, best_head, sigmoid
from knowsvc.calibration.joining import USUAL_EXPONENT, joined
from knowsvc.chat.draft import Draft
from knowsvc.common.threads import cached_property
from knowsvc.engines.encoders import is_same_reader
from knowsvc.protocol import (
    DEFAULT_PROFILE,
    WITHHOLDING_MODES,
    Abstention,
    Action,
    Knowledge,
    Language,
    Reason,
    TaskName,
)
from knowsvc.signals import SOURCES, offered
from knowsvc.signals.base import Offer, Signals, Source
from knowsvc.signals.probes import Probes
from knowsvc.signals.reader import Reader
from knowsvc.tasks import Prompt, Task, is_chat, task_of

DEFAULT_MESSAGE = "I don't know the answer to that."
REVIEW_MESSAGE = "I'm not sure about that, so I have passed your question to a person."


class Rules(NamedTuple):
    """What a calibration's format goes by: its sources of signals, and the prior that stands behind it."""

    sources: Sequence[Source]
    prior: Sequence[Head]


class Weighing(NamedTuple):
    """The head that serves a task, given some sources."""

    head: Head | None
    # None where the head, if there is one, was not fitted on this task.
    origin: Origin | None
    threshold: float | None


class Weighed(NamedTuple):
    """A reply's confidence, that of each of its claims, and what weighed its answer."""

    confidence: float
    claims: list[float]
    weighing: Weighing


@dataclass(frozen=True)
class Policy:
    """How one request is judged: the sources that are read, the heads that weigh them, and the threshold."""

    offer: Offer
    release: str
    calibration: Calibration | None
    default_threshold: float
    # Set where the engine reads hidden states for them.
    probes: Probes | None = None
    rules: Rules = field(default_factory=lambda: Rules(SOURCES, prior.heads()))
    # The policy for an answer that calls tools, where those are judged.
    for_calls: "Policy | None" = None

    @property
    def options(self) -> Abstention:
        return self.offer.options

    @property
    def task(self) -> TaskName:
        return self.offer.task

    @property
    def is_structured(self) -> bool:
        """The answer is JSON, a call or one of a grammar's choices."""
        return self.offer.is_structured

    @property
    def language(self) -> Language:
        return self.options.language or (self.calibration.language if self.calibration else "en")

    @property
    def by_word_rules(self) -> bool:
        return bool(self.calibration and self.calibration.needs_word_rules)

    @property
    def reads_rivals(self) -> bool:
        """Whether the verdict needs the text of the tokens that the model did not choose."""
        return self.by_word_rules or self.offer.main_task.has_options

    @cached_property
    def planned(self) -> Weighing:
        """What weighs the answer, if every source gives its signals."""
        return self.weighing(self.offer.main_task, tuple(source.name for source in self._offered))

    @property
    def head(self) -> Head | None:
        return self.planned.head

    @cached_property
    def sources(self) -> list[Source]:
        read = self.head.sources if self.head else ()
        return [each for each in self._offered if each.name in read or each.runs_unread(self.offer)]

    @property
    def without_states(self) -> "Policy":
        return replace(self, offer=self.offer._replace(has_states=False), probes=None)

    def of(self, prompt: Prompt, draft: Draft) -> "Policy":
        """The policy that judges this answer."""
        return self.for_calls if self.for_calls and prompt.is_called_by(draft) else self

    @property
    def always_scores(self) -> bool:
        """Whether even a reply that seems to claim nothing gets a confidence."""
        options = self.options
        names_task = options.task is not None and not is_chat(options.task)
        if self.by_word_rules and (options.max_risk is not None or names_task):
            return True
        return self.planned.threshold == 1 or options.decide == "early" or self.is_structured

    @property
    def withholds(self) -> bool:
        return self.options.mode in WITHHOLDING_MODES

    @property
    def queues(self) -> bool:
        return self.options.mode == "review" and not self.options.synthetic

    @property
    def message(self) -> str:
        return self.options.message or (REVIEW_MESSAGE if self.queues else DEFAULT_MESSAGE)

    def weighing(self, task: Task, names: tuple[str, ...]) -> Weighing:
        """The task's head that reads most of the sources of these names."""
        if (task, names) not in self._weighings:
            head, origin = self._head_for(task, names)
            self._weighings[task, names] = Weighing(head, origin, self._threshold(head, origin))
        return self._weighings[task, names]

    def weigh(self, claims: Sequence[tuple[Task, Signals]]) -> Weighed:
        """Each claim has the head for the signals that it has. It raises `KeyError` where those are too few for any."""
        weighings = [self.weighing(task, self._having(signals)) for task, signals in claims]
        confidences = [
            self._confidence(each.head, signals) for each, (_, signals) in zip(weighings, claims, strict=True)
        ]
        own = [each for each, (task, _) in zip(weighings, claims, strict=True) if task is self.offer.main_task]
        main = (own or weighings or [self.planned])[0]
        if any(each.origin is None for each in weighings):
            main = main._replace(origin=None)
        return Weighed(joined(confidences, main.head.exponent if main.head else USUAL_EXPONENT), confidences, main)

    def judge(self, signals: Signals, reason: Reason | None = None, traits: tuple[str, ...] = ()) -> Knowledge:
        """The verdict of the planned head on one set of signals. `reason` is why it cannot be scored, if it can't."""
        if reason is not None:
            return self.verdict(self.planned, 0.0 if reason == "model_declined" else None, signals, reason, traits)
        try:
            return self.verdict(self.planned, self._confidence(self.head, signals), signals, None, traits)
        except KeyError:
            return self.judge(signals, "logprobs_unavailable", traits)

    def verdict(
        self,
        weighing: Weighing,
        confidence: float | None,
        signals: Signals,
        reason: Reason | None,
        traits: tuple[str, ...],
    ) -> Knowledge:
        """`traits` say what sort of reply it is."""
        head, origin, threshold = weighing
        if reason is None and threshold is None:
            reason = "risk_not_certified"
        knows: bool | None = False
        if reason in ("tool_call", "no_claim"):
            knows = None
        elif reason is None and confidence is not None and threshold is not None:
            knows = confidence >= threshold
        if reason == "no_claim":
            origin = None
        withheld: Action = "sent_to_review" if self.queues else "abstained"
        is_covered = head is not None and set(traits) <= set(head.covers)
        return Knowledge(
            knows=knows,
            confidence=confidence,
            calibrated=origin is not None and is_covered,
            calibration=origin,
            threshold=threshold,
            action=withheld if self.withholds and knows is False else "answered",
            reason=reason,
            release=self.release,
            task="chat" if reason == "no_claim" else self.task,
            profile=self.options.profile or DEFAULT_PROFILE,
            traits=traits,
            signals=signals,
        )

    @cached_property
    def _offered(self) -> list[Source]:
        return offered(self.offer, self.rules.sources)

    @cached_property
    def _weighings(self) -> dict[tuple[Task, tuple[str, ...]], Weighing]:
        return {}

    def _having(self, signals: Signals) -> tuple[str, ...]:
        return tuple(source.name for source in self.sources if not signals.keys().isdisjoint(source.directions))

    def _head_for(self, task: Task, names: Sequence[str]) -> tuple[Head | None, Origin | None]:
        calibration = self.calibration
        if calibration is None or self.language not in calibration.meta_prompts:
            return self._best(self.rules.prior, prior.READER, task, names), None
        heads = list(calibration.heads.values())
        if head := self._best(heads, calibration.reader, task, names):
            return head, (head.origin or calibration.source) if head.calibrates else None
        if (head := self._best(self.rules.prior, prior.READER, task, names)) or task.is_structured:
            return head, None
        return _stand_in(calibration, names), None

    def _best(self, heads: Sequence[Head], reader: str | None, task: Task, names: Sequence[str]) -> Head | None:
        """A head serves only beside the reader that it was fitted with. One for deciding early serves only for that."""
        if not is_same_reader(reader, self.offer.reader):
            names = [name for name in names if name != Reader.name]
        head = best_head(heads, task.name, names, structured=task.is_structured)
        is_early = head is not None and head.decides_early
        return None if is_early and self.options.decide == "after" and not self.by_word_rules else head

    def _threshold(self, head: Head | None, origin: Origin | None) -> float | None:
        """None where the request's risk has no certificate."""
        options = self.options
        if options.max_risk is None:
            return self.default_threshold if options.min_confidence is None else options.min_confidence
        return head.bound.threshold(options.max_risk) if head and head.bound and origin == "own" else None

    def _confidence(self, head: Head | None, signals: Mapping[str, float]) -> float:
        if self.options.decide == "early":
            return head.confidence(signals) if head else signals["meta_yes"]
        if head and (self.by_word_rules or not head.decides_early):
            return head.confidence(signals)
        if self.is_structured:
            return sigmoid(signals["fields_log_odds" if self.offer.main_task.has_leaves else "option_log_odds"])
        return math.exp(signals["mean_logprob"])


def _stand_in(calibration: Calibration, sources: Sequence[str]) -> Head | None:
    """Another task's head, where the prior has none. What a probe has learnt does not carry over."""
    plain = [name for name in sources if not name.endswith("probe") and name != Reader.name]
    tasks = sorted(calibration.tasks, key=lambda task: not task_of(task).is_default)
    return next(filter(None, (calibration.head_for(task, plain) for task in tasks)), None)
