"""The confidence that an RLMF release writes after each of its sentences."""

from types import MappingProxyType

from knowsvc.signals.base import Claim, Offer, Signals, Source, Unscorable

SIGNAL = "stated_confidence"


class StatedConfidence(Source):
    name = "stated"
    directions = MappingProxyType({SIGNAL: 1})

    def is_offered(self, offer: Offer) -> bool:
        return offer.states_confidence

    def read(self, claim: Claim) -> Signals:
        stated = claim.evidence.draft.stated
        if stated is None or stated.confidence is None:
            raise Unscorable("malformed_confidence")
        return {SIGNAL: stated.confidence}
