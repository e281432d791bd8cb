"""The heads that give each leaf of a structured answer its confidence."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from knowsvc.calibration.heads import Head
from knowsvc.signals.base import Signals
from knowsvc.word_rules.signals.fields import LEAF_SIGNAL, FieldScores, ProbedFieldScores

# The name of the probe on a leaf's states.
LEAF_PROBE = "fields"
PLAIN, PROBED = FieldScores.name, ProbedFieldScores.name
GENERAL_HEAD = Path(__file__).with_name("leaf_prior.json")


@cache
def general_head() -> Head:
    """The head for a model that has none of its own. It reads no states."""
    return Head.model_validate_json(GENERAL_HEAD.read_bytes())


def log_odds(heads: Mapping[str, Head], leaves: Sequence[Signals]) -> dict[str, list[float]]:
    """Each leaf's, by each head that has its signals. The last is the best."""
    found = {PLAIN: list(map((heads.get(PLAIN) or general_head()).logit, leaves))}
    if PROBED in heads and all(LEAF_SIGNAL in signals for signals in leaves):
        found[PROBED] = list(map(heads[PROBED].logit, leaves))
    return found
