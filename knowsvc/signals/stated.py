"""The confidence that an RLMF release writes after each of its sentences."""

from types import MappingProxyType

from knowsvc.chat.draft import Draft
from knowsvc.signals.base import Evidence, Offer, Signals, Source, Unscorable
from knowsvc.signals.claims import Claim

SIGNAL = "stated_confidence"


class StatedConfidence(Source):
    name = "stated"
    directions = MappingProxyType({SIGNAL: 1})

    def is_offered(self, offer: Offer) -> bool:
        return offer.states_confidence

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        return signals_of(evidence.draft)


def signals_of(draft: Draft) -> Signals:
    if draft.stated is None or draft.stated.confidence is None:
        raise Unscorable("malformed_confidence")
    return {SIGNAL: draft.stated.confidence}
