"""The meta pass: ask the model whether it knows, without showing it the answer."""

from types import MappingProxyType

from knowsvc.chat.prompts import meta_requests
from knowsvc.signals import yes_or_no
from knowsvc.signals.base import Claim, Offer, PassContext, PassResult, Signals, Source


class MetaPass(Source):
    """Its result is the logprobs of Yes and No, and then the log-odds of each task that has a trained readout."""

    name = "meta"
    # `meta_yes` says what the log-odds do, and they are on the scale that a logistic model reads.
    directions = MappingProxyType({"meta_log_odds": 1, "meta_mass": 0})
    optional, reads_answer, structured = True, False, None

    def is_offered(self, offer: Offer) -> bool:
        return offer.options.meta and offer.answers_at_once

    async def beside(self, context: PassContext) -> PassResult:
        body, engine = context.request.body, context.meta_engine
        result = await yes_or_no.run(engine, meta_requests(body, context.meta_prompt), body)
        if context.meta_readout is None or result.failure:
            return result
        if result.states is None:
            return PassResult(failure="meta_pass_failed")
        trained = context.meta_readout.log_odds(result.states, engine.model.state_depths)
        return result._replace(value=[*result.value, trained])

    def read(self, claim: Claim) -> Signals:
        evidence = claim.evidence
        if (result := evidence.passes.get(self.name)) is None:
            return {}
        yes, no, *trained = result.value
        # A readout is trained on free text, and a choice under a grammar is none.
        is_free = not (evidence.task.name == "choice" and evidence.prompt.choices)
        log_odds = trained[0].get(evidence.task.name) if trained and is_free else None
        return meta_signals(yes, no) | ({} if log_odds is None else yes_or_no.leaning(self.name, log_odds))


def meta_signals(yes: float, no: float) -> Signals:
    return yes_or_no.signals("meta", yes, no)
