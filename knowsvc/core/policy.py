"""From signals to a verdict: the confidence, the threshold, and what happens to the answer."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from knowsvc.calibration.heads import PROBE_SIGNAL, Calibration, Head, StateProbe, head_names
from knowsvc.errors import RequestError
from knowsvc.protocol import Abstention, Action, Json, Knowledge, Language, Reason
from knowsvc.signals.logprobs import Signals

DEFAULT_MESSAGE = "I don't know the answer to that."
REVIEW_MESSAGE = "I'm not sure about that, so I have passed your question to a person."


@dataclass(frozen=True)
class Policy:
    """How one request is judged. It is fixed before the model runs, so no swap can change it midway."""

    options: Abstention
    release: str
    language: Language
    head: Head | None
    source: Literal["shipped", "own"] | None
    threshold: float | None
    # Set where the head reads it.
    probe: StateProbe | None = None

    @classmethod
    def choose(
        cls,
        options: Abstention,
        release: str,
        calibration: Calibration | None,
        default: float,
        *,
        has_state: bool = False,
    ) -> Self:
        language = options.language or (calibration.language if calibration else "en")
        head = source = probe = None
        if calibration and language in calibration.meta_prompts:
            head = next(filter(None, map(calibration.heads.get, head_names(options, has_state=has_state))), None)
            probe = calibration.probe if head and PROBE_SIGNAL in head.terms else None
            source = calibration.source if head else None
        threshold: float | None = default if options.min_confidence is None else options.min_confidence
        if options.max_risk is not None:
            if head is None or source != "own":
                raise RequestError(
                    "abstention.max_risk needs a calibration fitted on your own rows, for requests like this "
                    "one: run `knowsvc calibrate`. It does not apply to structured output",
                    param="abstention.max_risk",
                )
            threshold = head.bound.threshold(options.max_risk) if head.bound else None
        return cls(options, release, language, head, source, threshold, probe)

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
            calibration=self.source,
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


def is_free_text(request: Json) -> bool:
    """Under a grammar the logprobs come after its mask, where a calibration fitted on free text does not hold."""
    constrained = request.get("response_format", {}).get("type", "text") != "text"
    return not (constrained or request.get("structured_outputs"))
