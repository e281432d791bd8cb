"""The meta pass: ask the model whether it knows, without showing it the answer."""

from types import MappingProxyType

from knowsvc.chat.prompts import meta_requests
from knowsvc.signals import yes_or_no
from knowsvc.signals.base import Evidence, Offer, PassContext, PassResult, Signals, Source
from knowsvc.signals.claims import Claim
from knowsvc.tasks import Prompt, Task

# A meta adapter gives the first in the model's place. The second is always the model's own.
LOG_ODDS, OWN_LOG_ODDS = "meta_log_odds", "meta_own_log_odds"


class MetaPass(Source):
    """Its result is the logprobs of Yes and No, and then the log-odds of each task that has a trained readout."""

    name = "meta"
    # `meta_yes` says what the log-odds do, and they are on the scale that a logistic model reads.
    directions = MappingProxyType({LOG_ODDS: 1, "meta_mass": 0})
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

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        return signals_of(evidence.passes.get(self.name), evidence.task, evidence.prompt)


def signals_of(result: PassResult | None, task: Task, prompt: Prompt) -> Signals:
    """They are the same for all of a reply's claims."""
    if result is None or result.failure:
        return {}
    yes, no, *trained = result.value
    # A readout is trained on free text, and a choice under a grammar is none.
    is_free = not (task.has_options and prompt.choices)
    log_odds = trained[0].get(task.name) if trained and is_free else None
    return meta_signals(yes, no) | ({} if log_odds is None else yes_or_no.leaning(MetaPass.name, log_odds))


def meta_signals(yes: float, no: float) -> Signals:
    return yes_or_no.signals(MetaPass.name, yes, no) | {OWN_LOG_ODDS: yes - no}
