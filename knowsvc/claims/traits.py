"""What sort of reply it is. A confidence is calibrated only for the sorts that its head was fitted on.

A reply has four traits: its language's code, and one of each group here.
"""

from collections import Counter
from collections.abc import Sequence

ONE_CLAIM, SEVERAL_CLAIMS = "one_claim", "several_claims"
OWN, LOGGED = "own", "logged"
PROSE, CODE, REWRITE = "prose", "code", "rewrite"

_FEWEST_REPLIES = 10
_LEAST_SHARE = 0.25


def plain(language: str) -> tuple[str, ...]:
    """Those of a short answer. A fit or a label of an earlier release is taken to have had only these."""
    return language, ONE_CLAIM, OWN, PROSE


# What a head covers unless it says otherwise.
GENERAL = plain("en")


def general(covers: Sequence[str]) -> tuple[str, ...]:
    """Those that a general calibration may claim. The few rewrites and programs among its rows stand for no others."""
    return tuple(trait for trait in covers if trait not in (CODE, REWRITE))


def covered(replies: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The traits that a fit on replies with these has seen enough of."""
    counts = Counter(trait for traits in replies for trait in traits)
    enough = min(_FEWEST_REPLIES, _LEAST_SHARE * len(replies))
    return tuple(sorted(trait for trait, count in counts.items() if count >= enough))
