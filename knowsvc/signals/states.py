"""What linear probes read from the model's hidden states.

Row 0 of an answer's states is the prompt's end, and the row after a token's position is the state at that token.
"""

from types import MappingProxyType

import numpy as np

from knowsvc.chat.states import States
from knowsvc.signals.base import Evidence, Offer, Signals, Source
from knowsvc.signals.check import CheckPass
from knowsvc.signals.claims import Claim


class HiddenStates(Source):
    """A probe on a claim's states, for its task. Each of its pools is the mean of some rows."""

    name = "probe"
    signal = "state_probe"
    directions = MappingProxyType({signal: 1})
    pools: tuple[str, ...] = ("start", "claim", "new_words", "last")
    optional = True
    structured = None

    def is_offered(self, offer: Offer) -> bool:
        return offer.has_states

    def probe_name(self, task_key: str) -> str:
        return task_key

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        name, probes = self.probe_name(claim.task.key), evidence.probes
        if probes is None or not probes.pools_of(name):
            return {}
        found = self.pooled(claim, evidence)
        return {self.signal: probes.value(name, found)} if found else {}

    def pooled(self, claim: Claim, evidence: Evidence) -> dict[str, States]:
        """It is empty where the engine gave no states."""
        states = evidence.draft.states
        if states is None or not len(evidence.draft.logprobs):
            return {}
        words = evidence.words_of(claim)
        first, end = words.tokens.start, words.tokens.stop
        if claim.result:
            first, end = int(words.starts[words.is_new][0]), int(words.ends[words.is_new][-1])
        # A leaf starts at its name. A sentence starts at the prompt's end, so that no greeting moves that.
        rows = ([first if claim.leaf else 0], np.arange(first, end) + 1, words.telling_tokens + 1, [end])
        # An answer that is cut off has no state at its last token.
        means = (states.take(each, axis=0, mode="clip").mean(axis=0) for each in rows)
        return dict(zip(self.pools, means, strict=True))


class CheckState(HiddenStates):
    """A probe on the state from which a claim's check says Yes or No."""

    name = "claim_check_probe"
    signal = "check_probe"
    directions = MappingProxyType({signal: 1})
    pools = ("check",)
    optional = False
    needs = (CheckPass.name, HiddenStates.name)

    def probe_name(self, task_key: str) -> str:
        return f"{task_key}/check"

    def pooled(self, claim: Claim, evidence: Evidence) -> dict[str, States]:
        if evidence.value_of(CheckPass.name, claim) is None:
            return {}
        states = evidence.passes[CheckPass.name].states
        return {} if states is None else {"check": states[claim.index]}


PROBED = (HiddenStates(), CheckState())


def all_pooled(claim: Claim, evidence: Evidence) -> dict[str, States]:
    return {pool: states for source in PROBED for pool, states in source.pooled(claim, evidence).items()}
