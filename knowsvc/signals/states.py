"""What a linear probe reads from the model's hidden states."""

from types import MappingProxyType

from knowsvc.signals.base import Claim, Offer, Signals, Source

SIGNAL = "state_probe"


class HiddenStates(Source):
    name = "probe"
    directions = MappingProxyType({SIGNAL: 1})
    optional = reads_states = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.has_states

    def read(self, claim: Claim) -> Signals:
        if claim.probes is None or (states := claim.evidence.draft.states) is None:
            return {}
        return {SIGNAL: claim.probes.value("answer", {"all": states.mean(axis=0)})}
