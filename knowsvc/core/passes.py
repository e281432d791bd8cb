"""The model's work on one request: the direct pass, and the passes that the signal sources run."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import replace

from knowsvc.chat.draft import Draft
from knowsvc.common import telemetry
from knowsvc.core import verdicts
from knowsvc.core.direct import DirectPass
from knowsvc.core.prepared import PreparedRequest
from knowsvc.protocol import Knowledge
from knowsvc.signals.base import Evidence, PassContext, PassResult
from knowsvc.tasks import TASKS, Prompt


class Passes:
    """The running passes of one request. Closing it cancels whatever still runs."""

    def __init__(self, prepared: PreparedRequest) -> None:
        self.direct = DirectPass(prepared)
        self._prepared = prepared
        asking = prepared.chat, prepared.direct_engine, prepared.meta_engine, prepared.meta_prompt
        self._context = PassContext(*asking, self.direct.complete, prepared.meta_readout)
        self._began = time.monotonic()
        self._others: dict[str, asyncio.Future[PassResult]] | None = None

    async def aclose(self) -> None:
        for task in (self._others or {}).values():
            task.cancel()
        await self.direct.aclose()

    async def start_direct(self) -> None:
        """A stream that is delivered as it comes starts alone, so that no other pass delays its first token."""
        if self._prepared.chat.streams and self._prepared.policy.withholds:
            self.start_others()
        await self.direct.start()

    def start_others(self) -> None:
        if self._others is None:
            works = ((source.name, source.beside(self._context)) for source in self._prepared.policy.sources)
            self._others = {name: self._timed(name, work) for name, work in works if work}

    async def early_verdict(self) -> Knowledge | None:
        """The meta pass's own verdict, where it settles whether a withholding mode delivers the answer."""
        policy = self._prepared.policy
        # With tools on offer the answer may be a call, and that is always delivered.
        if not policy.withholds or policy.options.decide != "early" or self._prepared.chat.offers_tools:
            return None
        return verdicts.judge_early(await self._evidence(self._prepared.prompt, Draft()), policy)

    async def evidence(self, draft: Draft, *, for_fitting: bool = False) -> Evidence:
        """A fit needs the outline that new calibrations go by, even while an older one serves."""
        self._observe("direct", self._began)
        evidence = await self._evidence(self._prepared.prompt, draft)
        return evidence if self._prepared.policy.by_word_rules and not for_fitting else await self._outlined(evidence)

    async def evidence_beside_calls(self, draft: Draft) -> Evidence:
        """On the text of a reply that also calls tools, as if that were all of it."""
        prompt, text = replace(self._prepared.prompt, functions=()), replace(draft, calls=[], cut_off=False)
        return await self._outlined(await self._evidence(prompt, text))

    async def _evidence(self, prompt: Prompt, draft: Draft) -> Evidence:
        """A tool call that is delivered unscored waits for no pass."""
        results = {}
        policy = self._prepared.policy.of(prompt, draft)
        if not draft.calls or policy.options.calls == "judge":
            results = {name: await task for name, task in (self._others or {}).items()}
            for source in () if draft.is_empty and not draft.calls else policy.sources:
                if work := source.after(self._context, draft):
                    results[source.name] = await self._timed(source.name, work)
        return Evidence(prompt, TASKS[policy.task], draft, results)

    async def _outlined(self, evidence: Evidence) -> Evidence:
        prepared, draft = self._prepared, evidence.draft
        if draft.calls or draft.is_empty or prepared.policy.of(evidence.prompt, draft).is_structured:
            return evidence
        began, is_logged = time.monotonic(), prepared.logged_reply is not None
        outline = await prepared.outliner.outline(evidence.prompt, evidence.task, draft, is_logged=is_logged)
        self._observe("outline", began)
        return replace(evidence, given_outline=outline)

    def _timed(self, name: str, work: Awaitable[PassResult]) -> asyncio.Future[PassResult]:
        began, task = time.monotonic(), asyncio.ensure_future(work)
        task.add_done_callback(lambda _: None if task.cancelled() else self._observe(name, began))
        return task

    def _observe(self, name: str, began: float) -> None:
        if not self._prepared.policy.options.synthetic:
            telemetry.pass_seconds.labels(name).observe(time.monotonic() - began)
