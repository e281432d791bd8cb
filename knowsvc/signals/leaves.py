"""Signals on a leaf of JSON or of a call: what its schema says of it, and whether the request holds its value."""

from collections import Counter
from types import MappingProxyType

import numpy as np

from knowsvc.chat.leaves import Leaf
from knowsvc.signals.base import Evidence, Offer, Signals, Source
from knowsvc.signals.claims import Claim, in_words
from knowsvc.signals.holdings import holdings_of
from knowsvc.signals.places import name_share, places_of
from knowsvc.signals.reader import reading_of
from knowsvc.signals.tokens import damped, held
from knowsvc.signals.words import SHORT_WORD
from knowsvc.text.words import words

# The signal that a leaf's log-odds never exceed. It holds down an argument that the request lacks or contradicts.
ARGUMENT_CEILING = "leaf_ceiling"
_DOUBTED, _NO_CEILING = -1.0, 10.0
# Above these log-odds of contradiction, a third of the arguments are right.
_DENIED = 3


class Leaves(Source):
    """A *free* value is one that no list of the schema's holds."""

    name = "leaves"
    directions = MappingProxyType(
        {
            "leaf_end_logprob": 1,  # Of ending it there.
            "leaf_is_empty": 0,
            "leaf_is_missing": 0,
            "leaf_is_listed": 0,
            "leaf_is_default": 0,
            "leaf_found": 1,  # The request holds the value, however it writes it.
            "leaf_words_found": 1,
            "leaf_name_there": 1,  # The share of its name's words that stand beside the value.
            "leaf_name_elsewhere": -1,  # How much more of them another sentence has.
            "leaf_stray": -1,  # It is free, is no default, and the request lacks it.
            "leaf_stray_digits": -1,  # And it is a number, a date or a code.
            "leaf_stray_among_copies": -1,  # And the other free values were copied, so this is no question of recall.
            "leaf_from_description": -1,  # It is stray, and the schema gives it as an example.
            "leaf_repeats": -1,  # The share of its words that another value of its object has.
            "leaf_echoes_name": -1,
            "leaf_share_of_request": -1,
            "leaf_empty_beside_unused": -1,  # It is empty, times the share of the request's words that no value has.
            "leaf_is_tool": 0,
            "leaf_tool_fits": 1,  # The share of the request's long words that the tool's description has.
            "leaf_other_tool_fits": -1,  # How much more another tool's has.
            "leaf_is_argument": 0,
            "leaf_missing_argument": 0,  # Most optional ones are rightly left out.
            "leaf_reworded": 0,  # A stray argument with no digit. Many are the request in the tool's terms.
            "leaf_reworded_logprob": 1,  # The model is sure of those, and not of a guess.
            # Of all its calls. Doubt about which arguments to give lies in no value's tokens.
            "leaf_call_logprob": 1,
            ARGUMENT_CEILING: 1,
        }
    )
    structured = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.main_task.has_leaves

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        leaf, draft = claim.leaf, evidence.draft
        if leaf is None:
            return {}
        answer = evidence.once(_Answer)
        tokens = evidence.words_of(claim).tokens
        found = dict.fromkeys(self.directions, 0.0)
        found["leaf_end_logprob"] = float(damped(np.nansum(held(draft.logprobs[tokens][-1:]))))
        if leaf.kind == "tool":
            found["leaf_is_tool"] = 1
            found["leaf_tool_fits"] = answer.tool_fits[leaf.key]
            found["leaf_other_tool_fits"] = max(answer.tool_fits.values()) - answer.tool_fits[leaf.key]
        elif leaf.is_empty:
            found["leaf_is_empty"] = 1
            found["leaf_is_missing"] = float(leaf.kind == "missing")
            found["leaf_empty_beside_unused"] = answer.unused
        else:
            found |= answer.of_value(leaf)
        if draft.calls:
            found["leaf_call_logprob"] = answer.logprob
        found[ARGUMENT_CEILING] = _ceiling(claim, evidence, is_stray=bool(found["leaf_stray_digits"]))
        # A number or a code that the request lacks gets no leniency: a model can be sure of an invented one.
        if draft.calls and not (found["leaf_is_tool"] or found["leaf_stray_digits"]):
            found["leaf_is_argument"] = 1
            found["leaf_missing_argument"] = found["leaf_is_missing"]
            found["leaf_reworded"] = found["leaf_stray"]
            found["leaf_reworded_logprob"] = found["leaf_stray"] * float(
                damped(np.nansum(held(draft.logprobs[tokens])))
            )
        return found


def _ceiling(claim: Claim, evidence: Evidence, *, is_stray: bool) -> float:
    """The reader can vouch for a number that the request words otherwise, as 8% for 0.08."""
    if not claim.tool:
        return _NO_CEILING
    reading = reading_of(claim, evidence)
    if is_stray and not (reading and reading.support):
        return _DOUBTED
    return min(max(_DENIED - reading.contradiction, _DOUBTED), _NO_CEILING) if reading else _NO_CEILING


class _Answer:
    """What one answer's leaves have to do with each other and with the request."""

    def __init__(self, evidence: Evidence) -> None:
        self._held = holdings_of(evidence.sources)
        values = [leaf for leaf in evidence.leaves if leaf.kind == "value" and not leaf.is_empty]
        self._words = {leaf: words(str(leaf.value)) for leaf in values}
        self._uses = Counter((_parent(leaf), word) for leaf, said in self._words.items() for word in set(said))
        self._places = {leaf: places_of(leaf, self._held) for leaf in values}
        copied = [bool(places) for leaf, places in self._places.items() if not leaf.is_listed]
        self._copied = sum(copied) / max(1, len(copied) - 1)
        asked = words(evidence.prompt.last_turn)
        self._length = max(1, len(asked))
        telling = {word for word in asked if len(word) > SHORT_WORD or word.isdigit()}
        used = {word for leaf in evidence.leaves for word in words(f"{in_words(leaf.key)} {leaf.value}")}
        self.unused = len(telling - used) / max(1, len(telling))
        self.tool_fits = {}
        for function in evidence.prompt.functions:
            told = telling.intersection(words(in_words(str(function))))
            self.tool_fits[str(function.get("name"))] = len(told) / max(1, len(telling))
        draft = evidence.draft
        calls = draft.positions(draft.calls_offset, len(draft.spelled))
        self.logprob = float(damped(np.nansum(held(draft.logprobs[calls]))))

    def of_value(self, leaf: Leaf) -> Signals:
        said, places, text = self._words[leaf], self._places[leaf], str(leaf.value)
        count, name = max(1, len(said)), words(in_words(leaf.key))
        is_listed, is_default = leaf.is_listed, leaf.value in leaf.schema.defaults
        is_stray = not (places or is_listed or is_default)
        there = max((name_share(leaf, each) for each in places), default=0)
        named = [each for word in name for each in self._held.with_word(word)] if places else []
        found = {
            "leaf_is_listed": is_listed,
            "leaf_is_default": is_default,
            "leaf_found": bool(places),
            "leaf_words_found": 1 if places else sum(map(bool, map(self._held.count, said))) / count,
            "leaf_name_there": there,
            "leaf_name_elsewhere": max((name_share(leaf, each) for each in named), default=there) - there,
            "leaf_stray": is_stray,
            "leaf_stray_digits": is_stray and any(map(str.isdigit, text)),
            "leaf_stray_among_copies": is_stray * self._copied,
            "leaf_from_description": is_stray and text.casefold() in leaf.schema.description.casefold(),
            "leaf_repeats": 0 if is_listed else sum(self._uses[_parent(leaf), word] > 1 for word in said) / count,
            "leaf_echoes_name": sum(word in name for word in said) / count,
            "leaf_share_of_request": min(1, len(said) / self._length),
        }
        return {signal: float(value) for signal, value in found.items()}


def _parent(leaf: Leaf) -> str:
    return leaf.path.rpartition("/")[0]
