"""The check pass: put each claim to the model, over the cached prompt. Only a capable model can tell."""

import asyncio
from types import MappingProxyType

import numpy as np

from knowsvc.chat.prompts import check_requests
from knowsvc.signals import yes_or_no
from knowsvc.signals.base import MOST_READ, Evidence, Offer, PassContext, PassResult, Signals, Source
from knowsvc.signals.claims import Claim

_LONGEST_STATEMENT = 1000


class CheckPass(Source):
    """Its result has the logprobs of Yes and No for each claim, and a row of states for each."""

    name = "claim_check"
    directions = MappingProxyType({"check_log_odds": 1, "check_mass": 0})
    optional = on_demand = True
    structured = None

    def is_offered(self, offer: Offer) -> bool:
        return offer.answers_at_once and (offer.options.meta if offer.options.check is None else offer.options.check)

    def runs_unread(self, offer: Offer) -> bool:
        return bool(offer.options.check)

    async def after(self, context: PassContext, evidence: Evidence) -> PassResult:
        results = await asyncio.gather(*(_check(context, claim) for claim in evidence.claims[:MOST_READ]))
        if failed := next((result for result in results if result.failure), None):
            return failed
        rows = [result.states for result in results if result.states is not None]
        states = np.concatenate(rows) if len(rows) == len(results) else None
        return PassResult([result.value for result in results], states)

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        value = evidence.value_of(self.name, claim)
        return yes_or_no.signals("check", *value) if value else {}


async def _check(context: PassContext, claim: Claim) -> PassResult:
    body, statement = context.request.body, claim.statement
    from_sources = claim.task.reads_sources
    if claim.leaf and claim.tool:
        statement, from_sources = f"The request needs a tool call with {claim.leaf.key}: {claim.leaf.value}.", False
    if (statement, from_sources) not in context.checked:
        forms = check_requests(body, statement[:_LONGEST_STATEMENT], from_sources=from_sources)
        context.checked[statement, from_sources] = await yes_or_no.run(context.direct_engine, forms, body)
    return context.checked[statement, from_sources]
