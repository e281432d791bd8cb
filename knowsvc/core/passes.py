"""The passes that run beside the direct one, and the verdict that they give on each of its choices."""

import asyncio
import logging
import time
from typing import Self

from knowsvc.calibration.heads import PROBE_SIGNAL
from knowsvc.chat.draft import Draft, answer_of
from knowsvc.chat.request import last_question
from knowsvc.chat.states import States
from knowsvc.common import telemetry
from knowsvc.core.direct import DirectPass
from knowsvc.core.policy import Policy, is_free_text
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json, Knowledge, Reason, Sentence
from knowsvc.signals.logprobs import Signals, agreement_signals, answer_signals
from knowsvc.signals.meta import MetaPass
from knowsvc.text.refusals import declines
from knowsvc.text.sentences import split

logger = logging.getLogger(__name__)

SAMPLING = {"temperature": 0.7, "top_p": 1.0, "top_k": 50, "seed": 0}
_NOT_FOR_SAMPLES = {"stream", "stream_options", "logprobs", "top_logprobs", "prompt_logprobs", "echo"}


class Passes:
    """Leaving the block cancels whatever still runs."""

    def __init__(self, direct: DirectPass, meta_pass: MetaPass, request: Json, policy: Policy) -> None:
        self.policy = policy
        self.direct = direct
        self._meta_pass = meta_pass
        self._request = request
        self._began = time.monotonic()
        self._meta: asyncio.Task[Signals | Reason] | None = None
        self._samples: asyncio.Task[list[str] | None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for task in (self._meta, self._samples):
            if task:
                task.cancel()

    def start(self) -> asyncio.Task[Signals | Reason]:
        if self._meta is None:
            self._meta = asyncio.create_task(self._run_meta())
            if self.policy.options.samples:
                self._samples = asyncio.create_task(self._sample())
        return self._meta

    async def early_verdict(self) -> Knowledge | None:
        """The meta pass's own verdict, where it settles whether a withholding mode delivers the answer."""
        # With tools on offer the answer may be a call, and that is always delivered.
        if not self.policy.withholds or self.policy.options.decide != "early" or "tools" in self._request:
            return None
        meta = await self.start()
        return None if isinstance(meta, str) else self.policy.judge(meta)

    def mean_state(self, states: States) -> States:
        model = self.direct.engine.model
        mean: States = states[:, model.state_depths.index(model.default_depth)].mean(0)
        return mean

    async def verdict(self, draft: Draft) -> Knowledge:
        self._timed("direct", self._began)
        if draft.calls_tool:
            return self.policy.judge({}, "tool_call")
        meta = await self.start()
        signals = {} if isinstance(meta, str) else dict(meta)
        answer, question = draft.answer, last_question(self._request["messages"])
        if not answer or (self._starts_in_reasoning() and not draft.ended_reasoning):
            return self.policy.judge(signals, "empty_answer")
        if self.policy.options.decide == "after":
            signals |= answer_signals(draft.answer_tokens(), question)
        if self.policy.probe and draft.states is not None:
            signals[PROBE_SIGNAL] = self.policy.probe(self.mean_state(draft.states))
        if isinstance(meta, str):
            return self.policy.judge(signals, meta)
        if self._samples:
            if (samples := await self._samples) is None:
                return self.policy.judge(signals, "samples_failed")
            signals |= agreement_signals(answer, samples, question)
        if declines(answer):
            return self.policy.judge(signals, "model_declined")
        if self.direct.marked and self.policy.options.decide == "after" and is_free_text(self._request):
            if (stated := draft.stated and draft.stated.confidence) is None:
                return self.policy.judge(signals, "malformed_confidence")
            signals["stated_confidence"] = stated
        return self.policy.judge(signals)

    async def sentences(self, draft: Draft, whole: Knowledge) -> list[Sentence]:
        """Each is judged as if it were the whole answer, unless the model has stated its confidence."""
        question = last_question(self._request["messages"])
        spans = [(start, end) for start, end, _ in split(draft.content, draft.start)] if draft.answer else []
        texts = [draft.content[start:end] for start, end in spans]
        confidences: list[float | None]
        if whole.confidence is None or whole.reason == "model_declined":
            confidences = [whole.confidence] * len(spans)
        elif draft.stated and "stated_confidence" in whole.signals:
            confidences = [draft.stated.confidence_of(*span) for span in spans]
        else:
            samples = self._samples and await self._samples
            shared = {name: value for name, value in whole.signals.items() if name.startswith(("meta_", PROBE_SIGNAL))}
            confidences = []
            for text, tokens in zip(texts, draft.tokens_of(texts), strict=True):
                agreement = agreement_signals(text, samples, question) if samples else {}
                confidences.append(self.policy.judge(shared | answer_signals(tokens, question) | agreement).confidence)
        return [
            Sentence(text=text, start=start, end=end, confidence=confidence)
            for text, (start, end), confidence in zip(texts, spans, confidences, strict=True)
        ]

    def _starts_in_reasoning(self) -> bool:
        options = self._request.get("chat_template_kwargs", {})
        turned_off = False in (options.get("enable_thinking"), options.get("thinking"))
        return self.direct.engine.model.opens_reasoning and not turned_off and is_free_text(self._request)

    async def _run_meta(self) -> Signals | Reason:
        began = time.monotonic()
        result = await self._meta_pass.run(self._request, self.policy.language)
        self._timed("meta", began)
        return result

    def _timed(self, name: str, began: float) -> None:
        if not self.policy.options.synthetic:
            telemetry.pass_seconds.labels(name).observe(time.monotonic() - began)

    async def _sample(self) -> list[str] | None:
        request = {name: value for name, value in self._request.items() if name not in _NOT_FOR_SAMPLES}
        # The caller's own choices take the seeds from `seed` on, and a sample must not repeat one.
        seed = {"seed": (self._request["seed"] + 1024) % 2**63} if "seed" in self._request else {}
        try:
            reply = await self.direct.complete(request | SAMPLING | seed | {"n": self.policy.options.samples})
        except KnowsvcError as error:
            if error.status >= 500:
                logger.exception("The extra samples failed")
            return None
        return [answer_of(choice["message"].get("content") or "") for choice in reply["choices"]]
