"""From signals to a verdict: the confidence, the threshold, and what happens to the answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from knowsvc.calibration.heads import Calibration, Head, Origin, sigmoid
from knowsvc.calibration.prior import prior_head
from knowsvc.chat.draft import Draft
from knowsvc.errors import RequestError
from knowsvc.protocol import DEFAULT_PROFILE, Abstention, Action, Knowledge, Language, Reason, TaskName
from knowsvc.signals import offered
from knowsvc.signals.base import Offer, Signals, Source
from knowsvc.signals.probes import Probes
from knowsvc.signals.states import CheckState, HiddenStates
from knowsvc.tasks import Prompt

DEFAULT_MESSAGE = "I don't know the answer to that."
REVIEW_MESSAGE = "I'm not sure about that, so I have passed your question to a person."


@dataclass(frozen=True)
class Policy:
    """How one request is judged: the sources that are read, the head that weighs them, and the threshold."""

    options: Abstention
    release: str
    task: TaskName
    language: Language
    sources: Sequence[Source]
    head: Head | None
    # None where the head, if there is one, was not fitted on this task.
    origin: Origin | None
    threshold: float | None
    # Set where the engine reads hidden states for them.
    probes: Probes | None = None
    # The policy for an answer whose states the engine has lost.
    without_states: "Policy | None" = None
    # The answer is JSON, a call or one of a grammar's choices.
    is_structured: bool = False
    leaf_heads: Mapping[str, Head] = field(default_factory=dict)
    # The calibration is one that finds claims by the word rules.
    by_word_rules: bool = False
    # The policy for an answer that calls tools, where those are judged.
    for_calls: "Policy | None" = None

    @classmethod
    def choose(
        cls,
        offer: Offer,
        release: str,
        calibration: Calibration | None,
        default_threshold: float,
        probes: Probes | None = None,
    ) -> Self:
        options, sources = offer.options, offered(offer)
        language = options.language or (calibration.language if calibration else "en")
        names, head, origin = [source.name for source in sources], None, None
        fitted = calibration if calibration and language in calibration.meta_prompts else None
        if fitted and (head := fitted.head_for(offer.task, names, structured=offer.is_structured)):
            origin = (head.origin or fitted.source) if head.calibrates else None
        elif not offer.is_structured:
            head = prior_head(offer.task, names) or (_stand_in(fitted, names) if fitted else None)
        threshold: float | None = default_threshold if options.min_confidence is None else options.min_confidence
        if options.max_risk is not None:
            if calibration is None or calibration.source != "own" or not ((fitted and head) or offer.is_structured):
                raise RequestError(
                    "abstention.max_risk needs a calibration fitted on your own rows, for requests like this "
                    "one: run `knowsvc calibrate`",
                    param="abstention.max_risk",
                )
            threshold = head.bound.threshold(options.max_risk) if head and head.bound and origin == "own" else None
        read = head.sources if head else ()
        sources = [each for each in sources if not each.on_demand or each.name in read or each.is_asked_for(options)]
        fallback = (
            cls.choose(offer._replace(has_states=False), release, calibration, default_threshold) if probes else None
        )
        return cls(
            options=options,
            release=release,
            task=offer.task,
            language=language,
            sources=sources,
            head=head,
            origin=origin,
            threshold=threshold,
            probes=probes,
            without_states=fallback,
            is_structured=offer.is_structured,
            leaf_heads=calibration.leaf_heads if calibration else {},
            by_word_rules=bool(calibration and calibration.needs_word_rules),
        )

    def of(self, prompt: Prompt, draft: Draft) -> "Policy":
        """The policy that judges this answer."""
        return self.for_calls if self.for_calls and prompt.is_called_by(draft) else self

    @property
    def always_scores(self) -> bool:
        """Whether even a reply that seems to claim nothing gets a confidence."""
        options = self.options
        if self.by_word_rules and (options.max_risk is not None or options.task not in (None, "chat")):
            return True
        return self.threshold == 1 or options.decide == "early" or self.is_structured

    def relies_on(self, source: Source) -> bool:
        """Whether the verdict fails closed with this source's pass."""
        return not source.on_demand or bool(self.head and source.name in self.head.sources)

    @property
    def withholds(self) -> bool:
        return self.options.mode in ("abstain", "review")

    @property
    def queues(self) -> bool:
        return self.options.mode == "review" and not self.options.synthetic

    @property
    def message(self) -> str:
        return self.options.message or (REVIEW_MESSAGE if self.queues else DEFAULT_MESSAGE)

    def judge(self, signals: Signals, reason: Reason | None = None, traits: tuple[str, ...] = ()) -> Knowledge:
        """`reason` is why the answer cannot be scored, if it can't. `traits` say what sort of reply it is."""
        confidence = None
        if reason is None:
            try:
                confidence = self._confidence(signals)
            except KeyError:
                reason = "logprobs_unavailable"
        elif reason == "model_declined":
            confidence = 0.0
        if reason is None and self.threshold is None:
            reason = "risk_not_certified"

        knows: bool | None = False
        if reason in ("tool_call", "no_claim"):
            knows = None
        elif reason is None and confidence is not None and self.threshold is not None:
            knows = confidence >= self.threshold
        withheld: Action = "sent_to_review" if self.queues else "abstained"
        origin = None if reason == "no_claim" else self.origin
        is_covered = self.head is not None and set(traits) <= set(self.head.covers)
        return Knowledge(
            knows=knows,
            confidence=confidence,
            calibrated=origin is not None and is_covered,
            calibration=origin,
            threshold=self.threshold,
            action=withheld if self.withholds and knows is False else "answered",
            reason=reason,
            release=self.release,
            task="chat" if reason == "no_claim" else self.task,
            profile=self.options.profile or DEFAULT_PROFILE,
            traits=traits,
            signals=signals,
        )

    def _confidence(self, signals: Signals) -> float:
        if self.head:
            return self.head.confidence(signals)
        if self.is_structured and self.options.decide == "after":
            return sigmoid(signals["fields_log_odds" if self.task == "fields" else "option_log_odds"])
        return signals["meta_yes"] if self.options.decide == "early" else math.exp(signals["mean_logprob"])


def _stand_in(calibration: Calibration, sources: Sequence[str]) -> Head | None:
    """Another task's head, where the prior has none. What a probe has learnt does not carry over."""
    plain = [name for name in sources if name not in (HiddenStates.name, CheckState.name)]
    tasks = sorted(calibration.tasks, key=lambda task: task != "recall")
    return next(filter(None, (calibration.head_for(task, plain) for task in tasks)), None)
