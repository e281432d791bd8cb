"""The sources of signals. A new one is a file here, and a line in `SOURCES`."""

from collections.abc import Iterable

from knowsvc.signals.base import Offer, Source
from knowsvc.signals.check import CheckPass
from knowsvc.signals.exact import Exact
from knowsvc.signals.leaves import Leaves
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.options import OptionShare
from knowsvc.signals.reader import Reader
from knowsvc.signals.samples import Samples
from knowsvc.signals.shape import Shape
from knowsvc.signals.stated import StatedConfidence
from knowsvc.signals.states import CheckState, HiddenStates
from knowsvc.signals.tokens import Tokens

# Of two heads that read equally many, the one with the earlier sources serves.
SOURCES: list[Source] = [
    Reader(),
    MetaPass(),
    Shape(),
    Tokens(),
    Exact(),
    Leaves(),
    OptionShare(),
    Samples(),
    HiddenStates(),
    CheckPass(),
    CheckState(),
    StatedConfidence(),
]


def offered(offer: Offer, sources: Iterable[Source] = SOURCES) -> list[Source]:
    """Those that such a request can have."""
    if offer.options.mode == "off":
        return []
    early = offer.options.decide == "early"
    fitting = (source for source in sources if source.structured in (None, offer.is_structured))
    return [source for source in fitting if source.is_offered(offer) and not (early and source.reads_answer)]
