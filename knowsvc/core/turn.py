"""One request while it runs: its passes, and what becomes of each choice once it is whole."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from knowsvc.chat.draft import Draft
from knowsvc.core.case import Case
from knowsvc.core.passes import Passes
from knowsvc.core.policy import Policy, is_free_text
from knowsvc.core.replies import Reply
from knowsvc.engines.base import Engine
from knowsvc.hedging.phrasing import Phrasing
from knowsvc.hedging.rewriting import rewritten
from knowsvc.hedging.wording import hedge
from knowsvc.protocol import Json, Knowledge


class Settled(NamedTuple):
    knowledge: Knowledge
    # What to send in place of the draft's content, where that was hedged.
    content: str | None = None

    @property
    def withheld(self) -> bool:
        return self.knowledge.action in ("abstained", "sent_to_review")


@dataclass(frozen=True)
class Turn:
    request: Json
    reply: Reply
    passes: Passes
    case: Case
    phrasing: Phrasing
    # Rewrites hedges. It has no adapter, since one that states its confidence would do so there too.
    writer: Engine

    @property
    def policy(self) -> Policy:
        return self.passes.policy

    @property
    def choices(self) -> range:
        return range(self.request.get("n", 1))

    async def early_verdict(self) -> Knowledge | None:
        early = await self.passes.early_verdict()
        # An audit needs the answer, so that one is withheld when it is whole, and not cancelled.
        return None if early and not early.knows and self.case.audited else early

    async def settle(self, index: int, draft: Draft, *, released: bool = False) -> Settled:
        """Judge, word and record a choice. One that is `released` has been streamed already."""
        knowledge, content = await self.passes.verdict(draft), None
        sentences = await self.passes.sentences(draft, knowledge) if self.policy.options.sentences else None
        if released:
            knowledge = knowledge.model_copy(update={"action": "answered"})
        elif self._hedges(knowledge):
            rewrite = functools.partial(rewritten, self.writer, self.request)
            worded, moved = await hedge(draft.content, draft.start, knowledge, sentences, self.phrasing, rewrite)
            if worded != draft.content:
                knowledge, content = knowledge.model_copy(update={"action": "hedged"}), worded
                sentences = sentences and moved
        # The sentences hold the answer's text, so they are neither recorded nor sent with a withheld answer.
        settled = Settled(await self.case.file(index, knowledge, draft.answer), content)
        if sentences is None:
            return settled
        shown = [] if settled.withheld else sentences
        return Settled(settled.knowledge.model_copy(update={"sentences": shown}), content)

    def _hedges(self, knowledge: Knowledge) -> bool:
        claims = knowledge.reason not in ("tool_call", "empty_answer", "model_declined")
        return self.policy.options.mode == "hedge" and claims and is_free_text(self.request)
