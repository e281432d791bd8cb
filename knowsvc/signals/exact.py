"""Exact things, checked exactly: whether the sources have a sentence's links, ids, numbers, names and words."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from types import MappingProxyType

from knowsvc.signals.base import Evidence, Offer, Signals, Source
from knowsvc.signals.claims import Claim
from knowsvc.signals.holdings import LINK, Holdings, holdings_of
from knowsvc.text.numbers import numbers_in
from knowsvc.text.words import words

_ID = re.compile(r"(?<![\w-])[A-Z][A-Za-z]{0,10}[-_#]?\d[\w-]{1,40}")
_NAME = re.compile(r"(?<=[\w,;] )[A-ZÀ-Þ][^\W\d_]+")
# So many of a claim's rarest words lead to the sentence that it was taken from.
_LEADS = 4


class Exact(Source):
    name = "exact"
    directions = MappingProxyType(
        {
            "exact_no_sources": -1,
            "exact_missing_link": -1,
            "exact_missing_id": -1,
            "exact_missing_name": -1,
            "exact_missing_number": -1,
            "exact_rounded_number": 0,
            "exact_asked_number": 0,  # Only the question has it.
            "exact_found_number": 1,
            "exact_other_sign": -1,
            "exact_other_unit": -1,
            "exact_words": 1,  # The share of its new words that the sources have.
            "exact_pairs": 0,  # The same for pairs of words. A copy may well be of the wrong place.
            "exact_one_place": 1,  # The share of its words that one sentence has.
            "exact_question_there": 1,  # For the answer: the share of the question's words that this sentence has.
            "exact_question_elsewhere": -1,  # And the share that only other sentences have.
            "exact_other_language": 0,  # Then shared words say little.
        }
    )
    needs_no_model = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.main_task.reads_sources or offer.has_passages

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        if not (claim.task.reads_sources and claim.part):
            return {}
        held, asked = holdings_of(evidence.sources), evidence.asked
        written = evidence.draft.answer[claim.part.start : claim.part.end]
        text = LINK.sub(" ", claim.statement)
        is_foreign = bool(held.sentences) and evidence.outline.traits[:1] not in ((), (held.language,))
        names = [word for name in _NAME.findall(text) for word in words(name) if word not in asked]
        ids = [words(each) for each in _ID.findall(text)]
        found = {
            "exact_no_sources": not held.sentences,
            "exact_missing_link": not all(map(held.has_link, LINK.findall(written))),
            "exact_missing_id": any(not held.with_words(each) and not asked.issuperset(each) for each in ids),
            "exact_missing_name": not is_foreign and not all(map(held.count, names)),
            "exact_other_language": is_foreign,
        }
        found |= _of_numbers(_ID.sub(" ", text), evidence.layout.question, held, is_foreign)
        shared = _of_words(words(text), asked, held, claim.is_answer)
        return {name: float(value) for name, value in found.items()} | shared


def _of_numbers(text: str, question: str, held: Holdings, is_foreign: bool) -> dict[str, bool]:
    kinds = ("missing_number", "rounded_number", "asked_number", "found_number", "other_sign", "other_unit")
    seen = set()
    asked = {value for number in numbers_in(question) for value in number.values}
    for number in numbers_in(text):
        if same := [other for other, _ in held.with_number(number)]:
            seen.add("found_number")
            if all(other.is_negative != number.is_negative for other in same):
                seen.add("other_sign")
            units = {other.unit for other in same}
            if not is_foreign and number.unit and "" not in units and not _is_among(number.unit, units):
                seen.add("other_unit")
        elif number.values & asked:
            seen.add("asked_number")
        elif held.has_rounded(number):
            seen.add("rounded_number")
        else:
            seen.add("missing_number")
    return {f"exact_{kind}": kind in seen for kind in kinds}


def _is_among(unit: str, others: Collection[str]) -> bool:
    """One word may be the other with an ending, as "days" is. A letter or two are a unit's whole symbol."""
    for other in others:
        short, long = sorted((unit, other), key=len)
        if unit == other or (len(short) > 2 and long.startswith(short)):
            return True
    return False


def _of_words(said: Sequence[str], asked: frozenset[str], held: Holdings, is_answer: bool) -> Signals:
    new = [word for word in said if word not in asked] or said
    leads = sorted(filter(held.count, dict.fromkeys(new)), key=held.count)[:_LEADS]
    places = dict.fromkeys(sentence.words for word in leads for sentence in held.with_word(word))
    of_new, of_asked = _Shares(new), _Shares(asked)
    place = max(places, key=lambda each: 2 * of_new.among(each) + of_asked.among(each), default=frozenset())
    there = of_asked.among(place)
    anywhere = of_asked.among(filter(held.count, asked))
    pairs = list(pairwise(said))
    return {
        "exact_words": of_new.among(filter(held.count, new)),
        "exact_pairs": sum(pair in held.pairs for pair in pairs) / max(1, len(pairs)),
        "exact_one_place": _Shares(said).among(place),
        "exact_question_there": there - 1 if is_answer else 0.0,
        "exact_question_elsewhere": anywhere - there if is_answer else 0.0,
    }


class _Shares:
    """Some words, of which a long one counts for more than a short one, which is mostly grammar."""

    def __init__(self, said: Iterable[str]) -> None:
        self._weights: dict[str, int] = {}
        for word in said:
            self._weights[word] = self._weights.get(word, 0) + len(word)
        self._total = sum(self._weights.values())

    def among(self, others: Iterable[str]) -> float:
        shared = self._weights.keys() & others
        return sum(map(self._weights.__getitem__, shared)) / self._total if self._total else 0.0
