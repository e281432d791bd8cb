"""The meta pass: ask the model whether it knows, without showing it the answer."""

from types import MappingProxyType

from knowsvc.chat.prompts import meta_requests
from knowsvc.signals import yes_or_no
from knowsvc.signals.base import Claim, PassContext, PassResult, Signals, Source


class MetaPass(Source):
    name = "meta"
    # `meta_yes` says what the log-odds do, and they are on the scale that a logistic model reads.
    directions = MappingProxyType({"meta_log_odds": 1, "meta_mass": 0})
    reads_answer = False

    async def beside(self, context: PassContext) -> PassResult:
        return await yes_or_no.run(context.meta_engine, meta_requests(context.request.body, context.meta_prompt))

    def read(self, claim: Claim) -> Signals:
        return meta_signals(*claim.evidence.passes[self.name].value)


def meta_signals(yes: float, no: float) -> Signals:
    return yes_or_no.signals("meta", yes, no)
