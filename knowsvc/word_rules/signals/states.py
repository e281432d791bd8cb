"""What linear probes read from the model's hidden states.

Row 0 of an answer's states is the prompt's end, and the row after a token's position is the state at that token.
"""

from collections.abc import Callable, Iterable, Sequence
from types import MappingProxyType

from knowsvc.chat.draft import Token
from knowsvc.chat.states import States
from knowsvc.signals.base import Offer, Signals
from knowsvc.signals.probes import ANY_TASK
from knowsvc.word_rules.signals.base import Claim, Source

# A pool is the mean of some rows.
_ROWS: dict[str, Callable[[Claim], Sequence[int] | slice]] = {
    "all": lambda claim: slice(None),
    "prompt": lambda claim: [0],
    "claim": lambda claim: _at(claim.tokens),
    "new_words": lambda claim: _at([token for word in claim.new_words for token in word] or claim.tokens),
    "last": lambda claim: _at(claim.tokens[-1:]),
    "before": lambda claim: [token.position for token in claim.tokens[:1]],
}


class HiddenStates(Source):
    """A probe on the answer's states, for its task."""

    name = "probe"
    signal = "state_probe"
    directions = MappingProxyType({signal: 1})
    pools: tuple[str, ...] = ("prompt", "claim", "new_words", "last")
    optional = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.has_states

    def probe_name(self, task: str) -> str:
        return task

    def read_words(self, claim: Claim) -> Signals:
        values = (probed(claim, self.probe_name(task)) for task in (claim.evidence.task.name, ANY_TASK))
        return next(({self.signal: value} for value in values if value is not None), {})


class CheckState(HiddenStates):
    """A probe on the state from which the check pass says Yes or No."""

    name = "check_probe"
    signal = "check_probe"
    directions = MappingProxyType({signal: 1})
    pools = ("check",)
    optional = False
    needs = ("check", "probe")

    def probe_name(self, task: str) -> str:
        return f"{task}/check"


def probed(claim: Claim, name: str) -> float | None:
    """The value of that probe, if the calibration has it and the engine gave its states."""
    if claim.probes is None or not (pools := claim.probes.pools_of(name)):
        return None
    found = pooled(claim, pools)
    return claim.probes.value(name, found) if len(found) == len(pools) else None


def pooled(claim: Claim, pools: Iterable[str]) -> dict[str, States]:
    """Each of these pools that the evidence has the states for."""
    found: dict[str, States] = {}
    states = claim.evidence.draft.states
    for pool in pools:
        if pool not in _ROWS:
            result = claim.evidence.passes.get(pool)
            found |= {pool: result.states[0]} if result and result.states is not None else {}
        elif states is not None and (rows := _ROWS[pool](claim)):
            # An answer that is cut off has no state at its last token.
            chosen = states[rows] if isinstance(rows, slice) else states.take(rows, axis=0, mode="clip")
            found[pool] = chosen.mean(axis=0)
    return found


def _at(tokens: Sequence[Token]) -> list[int]:
    return [token.position + 1 for token in tokens]
