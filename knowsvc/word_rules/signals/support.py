"""How well the request's passages support a grounded answer."""

from types import MappingProxyType

from knowsvc.signals.base import Offer, Signals
from knowsvc.word_rules.signals.base import Claim, Source
from knowsvc.word_rules.text.support import DIRECTIONS


class PassageSupport(Source):
    name = "support"
    directions = MappingProxyType({f"support_{name}": direction for name, direction in DIRECTIONS.items()})

    def is_offered(self, offer: Offer) -> bool:
        return offer.task == "grounded"

    def read_words(self, claim: Claim) -> Signals:
        found = claim.evidence.support.get(claim.spans[0]) if claim.spans else None
        return {f"support_{name}": value for name, value in found.measures.items()} if found else {}
