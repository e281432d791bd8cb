"""The passes that run beside the direct one, and the verdict that they give on each of its choices."""

import asyncio
import logging
import time
from typing import Self

from knowsvc import telemetry
from knowsvc.chat import last_question
from knowsvc.engines.base import Engine
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json, Knowledge, Reason
from knowsvc.verdict.draft import Draft, answer_of
from knowsvc.verdict.meta import MetaPass
from knowsvc.verdict.policy import Policy, is_free_text
from knowsvc.verdict.signals import Signals, agreement_signals, answer_signals
from knowsvc.verdict.text import declines

logger = logging.getLogger(__name__)

_SAMPLING = {"temperature": 0.7, "top_p": 1.0, "top_k": 50, "seed": 0}
_NOT_FOR_SAMPLES = {"stream", "stream_options", "logprobs", "top_logprobs", "prompt_logprobs", "echo"}


class Passes:
    """Leaving the block cancels whatever still runs."""

    def __init__(self, engine: Engine, meta_pass: MetaPass, request: Json, policy: Policy) -> None:
        self.policy = policy
        self._engine = engine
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
        if isinstance(meta, str):
            return self.policy.judge(signals, meta)
        if self._samples:
            if (samples := await self._samples) is None:
                return self.policy.judge(signals, "samples_failed")
            signals |= agreement_signals(answer, samples, question)
        return self.policy.judge(signals, "model_declined" if declines(answer) else None)

    def _starts_in_reasoning(self) -> bool:
        options = self._request.get("chat_template_kwargs", {})
        turned_off = False in (options.get("enable_thinking"), options.get("thinking"))
        return self._engine.model.opens_reasoning and not turned_off and is_free_text(self._request)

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
            reply = await self._engine.complete(request | _SAMPLING | seed | {"n": self.policy.options.samples})
        except KnowsvcError as error:
            if error.status >= 500:
                logger.exception("The extra samples failed")
            return None
        return [answer_of(choice["message"].get("content") or "") for choice in reply["choices"]]
