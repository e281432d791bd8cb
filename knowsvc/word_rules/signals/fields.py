"""Signals on each leaf of a structured answer, and from the leaves' confidences on the whole of it."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType

from knowsvc.chat.draft import Token, alternatives, is_logprob, token_text
from knowsvc.common.threads import cached_property
from knowsvc.signals.base import Offer, Signals, Unscorable
from knowsvc.text.words import normalise, words
from knowsvc.word_rules.signals.base import Claim, Evidence, Leaf, Source
from knowsvc.word_rules.signals.tokens import TOP_K, damped, held, tail_mass
from knowsvc.word_rules.tasks import Prompt
from knowsvc.word_rules.text.terms import content_keys
from knowsvc.word_rules.text.values import Values

# The signals that only a call's leaves have, and which way each points.
CALL_DIRECTIONS = MappingProxyType(
    {
        "call_logprob": 1,  # Of the whole reply. Doubt about which arguments to give lies in no value's tokens.
        "is_tool": 0,
        "tool_fits": 1,  # The share of the request's words that the tool's description has.
        "other_tool_fits": -1,  # How much more another tool's has.
        "is_argument": 0,
        "missing_argument": 0,  # Most optional ones are rightly left out.
        "reworded": 0,  # It is stray, and has no digit. Many are the request in the tool's terms, as GBP is for pounds.
        "reworded_logprob": 1,  # The model is sure of those, and not of a guess.
    }
)
# All that a head on one leaf may read. A *free* value is one that no list holds.
LEAF_DIRECTIONS = MappingProxyType(
    {
        "first_logprob": 1,  # Of its first word, among that word's rivals.
        "last_logprob": 1,  # Of ending it there.
        "logprob": 1,  # Of all its tokens. One that the grammar forced adds nothing.
        "tail_mass": -1,
        "log_words": -1,
        "in_text": 1,  # The conversation holds the value.
        "words_found": 1,  # The share of its words that the conversation has.
        "stray": -1,  # It is free, is no default, and the conversation lacks it.
        "stray_digits": -1,  # And it is a number, a date or a code.
        "stray_among_copies": -1,  # And the other free values were copied, so this is no question of recall.
        "from_description": -1,  # It is stray, and the schema gives it as an example.
        "is_default": 0,
        "is_listed": 0,
        "repeats": -1,  # The share of its words that another value of its object has.
        "echoes_key": -1,  # The share of its words that are its own name.
        "share_of_request": -1,
        "is_empty": 0,
        "is_missing": 0,
        "empty_beside_unused": -1,  # It is empty, times the share of the request's words that no value has.
        **CALL_DIRECTIONS,
    }
)
# A probe on these pools of a leaf's states gives one signal more.
LEAF_SIGNAL = "leaf_probe"
LEAF_POOLS = ("before", "claim", "last")
_EMPTY = re.compile(r'""|\[\]|\{\}')
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class LeafClaim(Claim):
    """One leaf, for a probe to read the states of."""

    leaf_tokens: Sequence[Token] = ()

    @cached_property
    def tokens(self) -> list[Token]:
        return list(self.leaf_tokens)


class FieldScores(Source):
    """What the leaves' own confidences say of the whole answer, where each is read from its tokens and the request."""

    name = "fields"
    directions = MappingProxyType({"fields_log_odds": 1, "fields_lowest": 1})
    structured = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.task == "fields"

    def read_words(self, claim: Claim) -> Signals:
        each = claim.leaf_log_odds.get(self.name)
        return {} if each is None else whole_signals(self.name, each)


class ProbedFieldScores(FieldScores):
    """The same, where a probe has read each leaf's states too."""

    name = "probed_fields"
    directions = MappingProxyType({"probed_fields_log_odds": 1, "probed_fields_lowest": 1})
    optional = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.task == "fields" and offer.has_states


def whole_signals(source: str, log_odds: Sequence[float]) -> Signals:
    """The log-odds that every leaf is right, were they independent, and those of the least likely leaf."""
    together = min(-1e-6, -sum(math.log1p(math.exp(-each)) for each in log_odds))
    joint = together - math.log(-math.expm1(together))
    return {f"{source}_log_odds": joint, f"{source}_lowest": min(log_odds, default=joint)}


def leaf_signals(evidence: Evidence, leaves: Sequence[Leaf]) -> list[Signals]:
    """It raises `Unscorable` where the engine gave no logprobs."""
    request, blank = _Request(evidence.prompt, leaves), dict.fromkeys(LEAF_DIRECTIONS, 0.0)
    found = [blank | _of_tokens(leaf) | request.signals(leaf) for leaf in leaves]
    if not evidence.draft.calls:
        return found
    whole = {"call_logprob": damped(sum(held(token) for token in evidence.draft.tokens if is_logprob(token.logprob)))}
    return [each | whole | _of_argument(each) for each in found]


def _of_argument(signals: Signals) -> Signals:
    """A number or a code that the conversation lacks gets no leniency: a model can be sure of an invented one."""
    if signals["is_tool"] or signals["stray_digits"]:
        return {}
    return {
        "is_argument": 1,
        "missing_argument": signals["is_missing"],
        "reworded": signals["stray"],
        "reworded_logprob": signals["stray"] * signals["logprob"],
    }


def _of_tokens(leaf: Leaf) -> Signals:
    if not all(is_logprob(token.logprob) for token in leaf.tokens):
        raise Unscorable("logprobs_unavailable")
    # Whether more properties follow lies in the punctuation, which for a value is only wording.
    logprobs = [held(token) if leaf.kind == "missing" else _among_rivals(token) for token in leaf.tokens]
    first = next((at for at, token in enumerate(leaf.tokens) if normalise(token.text)), 0)
    return {
        "first_logprob": damped(sum(logprobs[: first + 1])),
        "last_logprob": damped(logprobs[-1]),
        "logprob": damped(sum(logprobs)),
        "tail_mass": max(tail_mass(alternatives(token)) or 0 for token in leaf.tokens),
    }


def _among_rivals(token: Token) -> float:
    """The logprob of the token, and of those that differ from it only in spacing, case or punctuation."""
    same = ("", _gist(token.text))
    alike = sum(math.exp(top["logprob"]) for top in alternatives(token)[:TOP_K] if _gist(token_text(top)) in same)
    return min(0.0, math.log(max(alike, math.exp(held(token)))))


def _gist(text: str) -> str:
    return normalise(text) or ("empty" if _EMPTY.search(text) else text.strip()[:1])


class _Request:
    """What the conversation and the tools say of one answer's leaves."""

    def __init__(self, prompt: Prompt, leaves: Sequence[Leaf]) -> None:
        self._prompt = prompt
        self._text = Values([*prompt.texts, *(each.text for each in prompt.passages if each.message is None)])
        self._words = {leaf: words(str(leaf.value)) for leaf in leaves if leaf.kind == "value" and not leaf.is_empty}
        self._uses = Counter((_parent(leaf), word) for leaf, said in self._words.items() for word in set(said))
        self._found = {leaf: self._text.holds(leaf.value) for leaf in self._words if not isinstance(leaf.value, bool)}
        free = [found for leaf, found in self._found.items() if not leaf.schema.listed]
        self._copied = sum(free) / max(1, len(free) - 1)
        self._asked = content_keys(prompt.last_turn)
        self._length = max(1, len(words(prompt.last_turn)))
        used = content_keys(" ".join(f"{_spaced(leaf.key)} {leaf.value}" for leaf in leaves))
        self._unused = len(self._asked - used) / max(1, len(self._asked))

    def signals(self, leaf: Leaf) -> Signals:
        if leaf.kind == "tool":
            fits = self._tool_fits[leaf.key]
            return {"is_tool": 1, "tool_fits": fits, "other_tool_fits": max(self._tool_fits.values()) - fits}
        if leaf.is_empty:
            return {"is_empty": 1, "is_missing": float(leaf.kind == "missing"), "empty_beside_unused": self._unused}
        said, value, found = self._words[leaf], leaf.value, self._found.get(leaf, False)
        is_listed, is_default = isinstance(value, bool) or value in leaf.schema.listed, value in leaf.schema.defaults
        stray, count = not (found or is_listed or is_default), max(1, len(said))
        own_name = words(_spaced(leaf.key))
        return {
            "log_words": math.log(count),
            "in_text": float(found),
            "words_found": 0.0 if isinstance(value, bool) else self._text.share_found(value),
            "stray": float(stray),
            "stray_digits": float(stray and any(map(str.isdigit, str(value)))),
            "stray_among_copies": stray * self._copied,
            "from_description": float(stray and str(value).casefold() in leaf.schema.description.casefold()),
            "is_default": float(is_default),
            "is_listed": float(is_listed),
            "repeats": 0.0 if is_listed else sum(self._uses[_parent(leaf), word] > 1 for word in said) / count,
            "echoes_key": sum(word in own_name for word in said) / count,
            "share_of_request": min(1.0, len(said) / self._length),
        }

    @cached_property
    def _tool_fits(self) -> dict[str, float]:
        told = {str(each.get("name")): content_keys(_spaced(str(each))) for each in self._prompt.functions}
        return {name: len(keys & self._asked) / max(1, len(self._asked)) for name, keys in told.items()}


def _parent(leaf: Leaf) -> str:
    return leaf.path.rpartition("/")[0]


def _spaced(name: str) -> str:
    return _CAPITAL.sub(" ", name).replace("_", " ")
