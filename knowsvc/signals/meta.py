"""The meta pass: ask the model whether it knows, without showing it the answer."""

from types import MappingProxyType

from knowsvc.chat.prompts import meta_requests
from knowsvc.signals import yes_or_no
from knowsvc.signals.base import Claim, Offer, PassContext, PassResult, Signals, Source


class MetaPass(Source):
    name = "meta"
    # `meta_yes` says what the log-odds do, and they are on the scale that a logistic model reads.
    directions = MappingProxyType({"meta_log_odds": 1, "meta_mass": 0})
    optional, reads_answer, structured = True, False, None

    def is_offered(self, offer: Offer) -> bool:
        return offer.options.meta and offer.answers_at_once

    async def beside(self, context: PassContext) -> PassResult:
        body = context.request.body
        return await yes_or_no.run(context.meta_engine, meta_requests(body, context.meta_prompt), body)

    def read(self, claim: Claim) -> Signals:
        result = claim.evidence.passes.get(self.name)
        return meta_signals(*result.value) if result else {}


def meta_signals(yes: float, no: float) -> Signals:
    return yes_or_no.signals("meta", yes, no)
