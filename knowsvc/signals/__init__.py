"""The sources of signals. A new one is a file here, and a line in `SOURCES`."""

from knowsvc.signals.base import Offer, Source
from knowsvc.signals.check import CheckPass
from knowsvc.signals.claim import ClaimTokens
from knowsvc.signals.fields import FieldScores, ProbedFieldScores
from knowsvc.signals.logprobs import Logprobs
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.options import OptionShare, OptionState
from knowsvc.signals.samples import Samples
from knowsvc.signals.stated import StatedConfidence
from knowsvc.signals.states import CheckState, HiddenStates
from knowsvc.signals.support import PassageSupport

# Of two heads that read equally many, the one with the earlier sources serves.
SOURCES: list[Source] = [
    MetaPass(),
    ClaimTokens(),
    Logprobs(),
    PassageSupport(),
    Samples(),
    HiddenStates(),
    CheckPass(),
    CheckState(),
    StatedConfidence(),
    FieldScores(),
    ProbedFieldScores(),
    OptionShare(),
    OptionState(),
]


def offered(offer: Offer) -> list[Source]:
    """The sources that such a request can have."""
    if offer.options.mode == "off":
        return []
    early = offer.options.decide == "early"
    fitting = (source for source in SOURCES if source.structured in (None, offer.is_structured))
    return [source for source in fitting if source.is_offered(offer) and not (early and source.reads_answer)]
