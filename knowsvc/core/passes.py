"""The model's work on one request: the direct pass, and the passes that the signal sources run."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from knowsvc.calibration.policy import Policy
from knowsvc.chat.draft import Draft
from knowsvc.claims.parts import Part
from knowsvc.core import verdicts
from knowsvc.core.direct import DirectPass
from knowsvc.core.outlining import outline
from knowsvc.core.prepared import PreparedRequest
from knowsvc.core.reading_ahead import ReadAhead, RememberingEncoders, can_read_ahead
from knowsvc.core.watching import PassWatch
from knowsvc.protocol import Knowledge
from knowsvc.signals.base import Evidence, PassContext, PassResult
from knowsvc.signals.meta import MetaPass
from knowsvc.tasks import Prompt


class JudgedDraft(NamedTuple):
    """The verdict on a whole draft, and what it rests on."""

    evidence: Evidence
    knowledge: Knowledge
    # Both are of the text alone, and not of the calls beside it.
    is_beside_calls: bool = False


class Passes:
    """The running passes of one request. Closing it cancels whatever still runs."""

    def __init__(self, prepared: PreparedRequest) -> None:
        self.direct = DirectPass(prepared)
        self._prepared = prepared
        self._encoders = RememberingEncoders(prepared.encoders)
        self._ahead: ReadAhead | None = None
        self._context = PassContext(
            request=prepared.chat,
            direct_engine=prepared.direct_engine,
            meta_engine=prepared.meta_engine,
            meta_prompt=prepared.meta_prompt,
            complete=self.direct.complete,
            encoders=self._encoders,
            meta_readout=prepared.meta_readout,
        )
        self._direct_watch = self._watch("direct")
        self._others: dict[str, asyncio.Future[PassResult]] | None = None

    async def aclose(self) -> None:
        for task in (self._others or {}).values():
            task.cancel()
        if self._ahead:
            self._ahead.close()
        self._direct_watch.abandon()
        await self.direct.aclose()

    async def start_direct(self) -> None:
        """A stream that is delivered as it comes starts alone, so that no other pass delays its first token."""
        if self._prepared.chat.streams and self._prepared.policy.withholds:
            self.start_others()
        if can_read_ahead(self._prepared):
            self._ahead = ReadAhead(self._prepared, self._encoders, self.direct.new_draft())
        with self._direct_watch.starting():
            await self.direct.start(self._ahead)

    def start_others(self) -> None:
        if self._others is None:
            works = ((source.name, source.beside(self._context)) for source in self._prepared.policy.sources)
            self._others = {name: self._watch(name).run(work) for name, work in works if work}

    async def early_verdict(self) -> Knowledge | None:
        """The meta pass's own verdict, where it settles whether a withholding mode delivers the answer."""
        policy = self._prepared.policy
        # With tools on offer the answer may be a call, and that is always delivered.
        if not policy.withholds or policy.options.decide != "early" or self._prepared.chat.offers_tools:
            return None
        return verdicts.judge_early(await self._evidence(self._prepared.prompt, Draft()), policy)

    async def saw_whole_prompt(self) -> bool:
        """Whether that is sure already. The meta pass has the same prompt, and tells sooner than a stream's end."""
        if not await self._prepared.direct_engine.may_shorten(self._prepared.chat.body):
            return True
        meta = (self._others or {}).get(MetaPass.name)
        return meta is not None and not (await meta).failure

    async def judged(self, draft: Draft) -> JudgedDraft:
        evidence = await self.evidence(draft)
        knowledge = await verdicts.off_the_loop(verdicts.judge, evidence, self._prepared.policy)
        return await self._on_text_beside_calls(draft, knowledge) or JudgedDraft(evidence, knowledge)

    async def evidence(self, draft: Draft) -> Evidence:
        self._direct_watch.end()
        return await self._evidence(self._prepared.prompt, draft)

    async def evidence_beside_calls(self, draft: Draft) -> Evidence:
        """On the text of a reply that also calls tools, as if that were all of it."""
        return await self._evidence(
            replace(self._prepared.prompt, functions=()), replace(draft, calls=[], cut_off=False)
        )

    async def evidence_so_far(self, beginning: Draft, ended: Sequence[Part]) -> Evidence:
        """On the parts that have ended, of an answer that goes on."""
        return await self._evidence(self._prepared.prompt, beginning, ended)

    async def _on_text_beside_calls(self, draft: Draft, on_calls: Knowledge) -> JudgedDraft | None:
        """The verdict on the text beside calls that are delivered, if it claims something and is the weaker."""
        policy = self._prepared.policy
        if not (draft.calls and draft.answer) or policy.by_word_rules or policy.is_structured:
            return None
        if on_calls.knows is False and policy.withholds:
            return None
        evidence = await self.evidence_beside_calls(draft)
        on_text = await verdicts.off_the_loop(verdicts.judge, evidence, policy)
        if on_text.reason in ("no_claim", "model_declined"):
            return None
        must_act = not on_text.knows and policy.options.mode != "flag"
        is_weaker = on_calls.knows is None or (on_text.confidence or 0) < (on_calls.confidence or 0)
        return JudgedDraft(evidence, on_text, is_beside_calls=True) if must_act or is_weaker else None

    async def _evidence(self, prompt: Prompt, draft: Draft, ended: Sequence[Part] = ()) -> Evidence:
        prepared = self._prepared
        policy = prepared.policy.of(prompt, draft)
        evidence = Evidence(prompt, prepared.layout, policy.offer.main_task, draft, probes=policy.probes)
        if draft.calls and policy.options.calls == "deliver":
            return evidence  # It waits for no pass.
        if not (draft.calls or draft.is_empty or policy.is_structured or policy.by_word_rules):
            outlining = outline(prepared.encoders, evidence, is_logged=prepared.logged_reply is not None, ended=ended)
            evidence = replace(evidence, given_outline=await self._watch("outline").run(outlining))
        results = {}
        if await verdicts.off_the_loop(self._is_read_further, evidence, policy):
            works = ((source.name, source.after(self._context, evidence)) for source in policy.sources)
            running = {name: self._watch(name).run(work) for name, work in works if work}
            results = dict(zip(running, await asyncio.gather(*running.values()), strict=True))
        return evidence.with_passes({name: await task for name, task in (self._others or {}).items()} | results)

    def _is_read_further(self, evidence: Evidence, policy: Policy) -> bool:
        if policy.by_word_rules:
            return bool(evidence.draft.calls) or not evidence.draft.is_empty
        return verdicts.unscored_reason(evidence, policy) is None and bool(evidence.claims)

    def _watch(self, name: str) -> PassWatch:
        return PassWatch(name, is_synthetic=self._prepared.policy.options.synthetic)
