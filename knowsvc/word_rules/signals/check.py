"""The check pass: after the answer, ask the model whether that answer is right. Only a capable model can tell."""

from types import MappingProxyType

from knowsvc.chat.draft import call_text
from knowsvc.chat.prompts import FORMAT_2_CHECK_PROMPT, follow_up_request
from knowsvc.signals import base, yes_or_no
from knowsvc.signals.base import Offer, PassContext, PassResult, Signals
from knowsvc.word_rules.signals.base import Claim, Source
from knowsvc.word_rules.text.markup import plain


class CheckPass(Source):
    name = "check"
    directions = MappingProxyType({"check_log_odds": 1, "check_mass": 0})
    optional = on_demand = True
    structured = None

    def is_offered(self, offer: Offer) -> bool:
        return offer.answers_at_once and (offer.options.meta if offer.options.check is None else offer.options.check)

    def runs_unread(self, offer: Offer) -> bool:
        return bool(offer.options.check)

    async def after(self, context: PassContext, evidence: base.Evidence) -> PassResult:
        draft = evidence.draft
        calls = "\n".join(map(call_text, draft.tool_calls))
        answer = calls or (draft.answer if context.request.asks_for_json else plain(draft.answer))
        body = context.request.body
        return await yes_or_no.run(
            context.direct_engine, [follow_up_request(body, answer, FORMAT_2_CHECK_PROMPT)], body
        )

    def read_words(self, claim: Claim) -> Signals:
        result = claim.evidence.passes.get(self.name)
        return yes_or_no.signals("check", *result.value) if result else {}
