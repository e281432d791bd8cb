"""From signals to a verdict: the confidence, the threshold, and what happens to the answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.errors import RequestError
from knowsvc.protocol import Abstention, Action, Knowledge, Language, Reason
from knowsvc.signals import offered
from knowsvc.signals.base import Offer, Signals, Source
from knowsvc.signals.probes import Probes

DEFAULT_MESSAGE = "I don't know the answer to that."
REVIEW_MESSAGE = "I'm not sure about that, so I have passed your question to a person."


@dataclass(frozen=True)
class Policy:
    """How one request is judged: the sources that are read, the head that weighs them, and the threshold."""

    options: Abstention
    release: str
    language: Language
    sources: Sequence[Source]
    head: Head | None
    origin: Literal["shipped", "own"] | None
    threshold: float | None
    # Set where a source reads hidden states.
    probes: Probes | None = None

    @classmethod
    def choose(
        cls,
        options: Abstention,
        release: str,
        calibration: Calibration | None,
        default_threshold: float,
        sources: Sequence[Source] | None = None,
    ) -> Self:
        """`sources` are those on offer, by default without hidden states."""
        sources = offered(Offer(options)) if sources is None else sources
        language = options.language or (calibration.language if calibration else "en")
        head = origin = None
        if calibration and language in calibration.meta_prompts:
            head = calibration.head_for([source.name for source in sources])
            origin = calibration.source if head else None
        threshold: float | None = default_threshold if options.min_confidence is None else options.min_confidence
        if options.max_risk is not None:
            if head is None or origin != "own":
                raise RequestError(
                    "abstention.max_risk needs a calibration fitted on your own rows, for requests like this "
                    "one: run `knowsvc calibrate`. It does not apply to structured output",
                    param="abstention.max_risk",
                )
            threshold = head.bound.threshold(options.max_risk) if head.bound else None
        # The other sources are read even where the head does not, so that labels can be fitted on later.
        sources = [each for each in sources if not each.reads_states or (head and each.name in head.sources)]
        return cls(options, release, language, sources, head, origin, threshold)

    @property
    def meta_prompt(self) -> str:
        return META_PROMPTS[self.language]

    @property
    def reads_states(self) -> bool:
        return any(source.reads_states for source in self.sources)

    @property
    def withholds(self) -> bool:
        return self.options.mode in ("abstain", "review")

    @property
    def queues(self) -> bool:
        return self.options.mode == "review" and not self.options.synthetic

    @property
    def message(self) -> str:
        return self.options.message or (REVIEW_MESSAGE if self.queues else DEFAULT_MESSAGE)

    def judge(self, signals: Signals, reason: Reason | None = None) -> Knowledge:
        """`reason` is why the answer cannot be scored, if it can't."""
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
        if reason == "tool_call":
            knows = None
        elif reason is None and confidence is not None and self.threshold is not None:
            knows = confidence >= self.threshold
        withheld: Action = "sent_to_review" if self.queues else "abstained"
        return Knowledge(
            knows=knows,
            confidence=confidence,
            calibrated=self.head is not None,
            calibration=self.origin,
            threshold=self.threshold,
            action=withheld if self.withholds and knows is False else "answered",
            reason=reason,
            release=self.release,
            signals=signals,
        )

    def _confidence(self, signals: Signals) -> float:
        if self.head:
            return self.head.confidence(signals)
        return signals["meta_yes"] if self.options.decide == "early" else math.exp(signals["mean_logprob"])
