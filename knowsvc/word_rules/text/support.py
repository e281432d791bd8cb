"""Measure how well passages support each sentence of an answer, by the words that they share."""

import math
import re
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, Protocol, TypeVar

from knowsvc.word_rules.text.evidence import Excerpt, Index
from knowsvc.word_rules.text.markup import plain
from knowsvc.word_rules.text.opposites import opposites
from knowsvc.word_rules.text.terms import Term, content_keys, terms, unit_of

# +1 where more of a measure speaks for the answer, and -1 where it speaks against it.
# A sentence's new words are those that the question lacks. Its span is the passages' sentence that best matches it.
DIRECTIONS: dict[str, int] = {
    "words_in_span": 1,  # The share of its words that are in its span. Rare words weigh more.
    "new_words_in_span": 1,  # The share of its new words that are in its span.
    "new_words_found": 1,  # The share of its new words that are anywhere in the passages.
    "stray_name": -1,  # It has a new name or number that its span lacks.
    "copied": 1,  # The share of word pairs around its new words that the passages have in that order.
    "contradicts": -1,  # It differs from its span by a negation or an opposite.
    "near_question": 1,  # How many of the question's words stand close to its new words in the span, as a logarithm.
    "question_elsewhere": -1,  # The share of the question's words that the passages have, but not at the span.
    "question_name_missing": -1,  # How many of the question's names and numbers are not at the span, up to two.
    "question_differs": -1,  # The span lacks a negation or a number of the question, or has an opposite of its word.
}

# These words frame a question or an answer, and no passage needs to hold them.
_FRAMING = content_keys(
    """according answer article based called considered context document example given happened include information
    kind known mentioned name passage provided question referred refers sort source stated term text type year"""
)
# A word counts this much less for each word that stands between it and the answer.
_NEARNESS = 0.85
# In "No, it is free", the first word answers the question, and denies nothing that follows it.
_OPENING_NO = re.compile(r"^\s*no\s*[,;:](?=\s*\w)", re.IGNORECASE)


class _HasText(Protocol):
    @property
    def text(self) -> str: ...


P = TypeVar("P", bound=_HasText)


class Evidence(NamedTuple, Generic[P]):
    """A span of one passage. `start` and `end` count from the start of the passage's own `text`."""

    passage: P
    start: int
    end: int


class Support(NamedTuple, Generic[P]):
    """What the passages say of one sentence. `span` is None where nothing in them supports what it adds."""

    span: Evidence[P] | None
    measures: dict[str, float]


def support(prompt_question: str, passages: Sequence[P], index: Index, sentences: Sequence[str]) -> list[Support[P]]:
    """For each sentence, its best span and the measures that `DIRECTIONS` names. `index` is of these passages."""
    question = _Question(prompt_question, index)
    return [
        Support(
            Evidence(passages[each.span.passage], each.span.start, each.span.end) if each.is_supported() else None,
            each.measures(),
        )
        for each in (_Match(question, _Wording(_OPENING_NO.sub("", plain(sentence))), index) for sentence in sentences)
    ]


class _Wording:
    """The terms of a question or a sentence."""

    def __init__(self, text: str) -> None:
        self.text, self.terms = text, terms(text)
        self.content = [term for term in self.terms if term.is_content and term.key not in _FRAMING]
        self.keys = _keys(self.content)
        self.every_key = _keys(self.terms)

    def has_opposite_in(self, span: Excerpt) -> bool:
        missing = (term for term in self.terms if term.key not in span.keys and term.kind != "number")
        return any(opposites(self.text[term.start : term.end]) & span.keys - self.every_key for term in missing)


class _Question(_Wording):
    """A question, and how well each sentence of the passages matches it."""

    def __init__(self, text: str, index: Index) -> None:
        super().__init__(text[-2000:])
        self.scores = index.scores(dict.fromkeys(self.keys, 1))
        self.weight = index.total_weight(self.keys) or 1


class _Match:
    """A sentence of the answer, beside the sentence of the passages that best matches it."""

    def __init__(self, question: _Question, said: _Wording, index: Index) -> None:
        self._question, self._said, self._index = question, said, index
        self._new = [term for term in said.content if term.key not in question.every_key]
        self._new_keys = _keys(self._new)
        scores = index.scores(dict.fromkeys(said.keys - self._new_keys, 0.2) | dict.fromkeys(self._new_keys, 1.5))
        scores = scores or question.scores
        self._at = max(sorted(scores), key=lambda at: scores[at] + 0.5 * question.scores[at], default=0)
        self.span = index.excerpts[self._at] if index.excerpts else Excerpt(0, 0, 0, [])

    def is_supported(self) -> bool:
        if any(term.key not in self._index for term in self._new if term.kind in ("name", "number")):
            return False
        if self._contradicts() or self._changes_a_unit():
            return False
        if not self._new_keys:
            return _share(self._said.keys or self._question.keys, self.span.keys, 0) > 0.5
        return _share(self._new_keys, self.span.keys) >= 0.5 and _share(self._said.keys, self._index) >= 0.5

    def measures(self) -> dict[str, float]:
        question, said, new, in_span = self._question, self._said.keys, self._new_keys, self.span.keys
        pairs = [(one.key, other.key) for one, other in pairwise(self._said.terms) if {one.key, other.key} & new]
        weigh = self._index.total_weight
        # A sentence may call its subject "it", so the sentence before the span counts for the question.
        before = self._index.excerpts[max(0, self._at - 1) : self._at]
        missing = question.keys.difference(in_span, *(each.keys for each in before))
        names = _keys(term for term in question.content if term.kind in ("name", "number"))
        stray = any(term.key not in in_span for term in self._new if term.kind in ("name", "number"))
        return {
            "words_in_span": weigh(said & in_span) / weigh(said) if said else 0.5,
            "new_words_in_span": _share(new, in_span),
            "new_words_found": _share(new, self._index),
            "stray_name": float(stray or self._changes_a_unit()),
            "copied": _share(pairs, self._index.pairs, _share(new, in_span, 0)),
            "contradicts": float(self._contradicts()),
            "near_question": math.log1p(self._nearness()),
            "question_elsewhere": weigh({key for key in missing if key in self._index}) / question.weight,
            "question_name_missing": min(2.0, weigh(missing & names)),
            "question_differs": float(self._question_differs()),
        }

    def _changes_a_unit(self) -> bool:
        """A passage's "ten days" is no support for "$10" or "10%"."""
        said = ((term.key, unit_of(self._said.text, term)) for term in self._new if term.kind == "number")
        amounts = ((unit, self._index.units(self.span, key)) for key, unit in said if unit in ("money", "share"))
        return any(units and not units & {unit, None} for unit, units in amounts)

    def _contradicts(self) -> bool:
        """A negation and an opposite cancel out, as in "not open" for "closed"."""
        about, own = self._said.keys | self._question.keys, self.span.terms
        is_denied = any(term.key == "not" and about & _keys(own[at + 1 : at + 4]) for at, term in enumerate(own))
        differs = "not" not in self.span.keys if "not" in self._said.every_key else is_denied
        return differs != self._said.has_opposite_in(self.span)

    def _question_differs(self) -> bool:
        telling = (term for term in self._question.terms if term.kind in ("negation", "number"))
        return any(term.key not in self.span.keys for term in telling) or self._question.has_opposite_in(self.span)

    def _nearness(self) -> float:
        places = [at for at, term in enumerate(self.span.content) if term.key in self._new_keys]
        nearest: dict[str, float] = {}
        for at, term in enumerate(self.span.content):
            if places and term.key in self._question.keys:
                closeness = _NEARNESS ** (min(abs(at - place) for place in places) - 1)
                nearest[term.key] = max(closeness, nearest.get(term.key, 0))
        return sum(self._index.weight(key) * each for key, each in nearest.items())


def _keys(some: Iterable[Term]) -> set[str]:
    return {term.key for term in some}


def _share(some: Iterable[object], among: Container[object], otherwise: float = 0.5) -> float:
    found = [each in among for each in some]
    return sum(found) / len(found) if found else otherwise
