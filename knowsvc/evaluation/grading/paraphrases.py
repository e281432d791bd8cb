"""Where a reply gives a gold answer in another order, or gives the part of it that answers the question."""

import re

from knowsvc.evaluation.grading.terms import FUNCTION_TERMS, NEGATION, Text, stem
from knowsvc.text.words import HAN

# These say what sort of thing an answer is, and a reply may leave them out.
_SORTS = (
    "river lake mount mountain ocean sea island city county state province language people team club fc company inc "
    "ltd corporation sir dr mr mrs president king queen saint st jr factor process effect system type form group thing"
)
_OPTIONAL = frozenset(map(stem, _SORTS.split()))
_ASKS_WHO = re.compile(r"(?i)\bwho(?:m|se)?\b")
_STANDS_ALONE = re.compile(r"[\"'*”]*(?:[.,;:!\n]|\Z| \(| (?:is|are|was|were|which|that|in|of)\b)")
_ENOUGH = 0.6
# An answer with this many terms of its own can be put in words that share few of them.
_LONG = 6
_TOO_FEW = 1 / 3


def paraphrase(gold: Text, said: Text, asked: Text) -> list[range] | None:
    """The run of the reply that holds the gold answer's own terms, if any does. None means that it cannot be told."""
    if gold.content.isdisjoint(said.content):
        return []
    keys = _keys(gold, asked)
    if keys.isdisjoint(said.content):
        return []
    run = _densest(said, keys & said.content, width=2 * len(gold.terms) + 2)
    held = keys.intersection(said.terms[run.start : run.stop])
    numbers = {key for key in keys if any(map(str.isdigit, key))}
    if not numbers <= held or (NEGATION.search(gold.text) and not NEGATION.search(said.text)):
        return []
    share = len(held) / len(keys)
    if all(gold.is_capitalised(at) for at, term in enumerate(gold.terms) if term in keys - numbers):
        surname = len(gold.terms) <= 3 and held == {gold.terms[-1]} and _ASKS_WHO.search(asked.text)
        named = all(said.is_capitalised(at) for at in run if said.terms[at] in held - numbers)
        goes_on = said.adjoin(run[-1], run.stop) and said.is_capitalised(run.stop)
        # The last three words of a long name are how it is called for short.
        tail = gold.terms[-3:]
        for_short = not keys.isdisjoint(tail) and FUNCTION_TERMS.isdisjoint(tail) and bool(said.find(tail))
        enough = named and (share >= _ENOUGH or for_short or (surname and not goes_on))
        rivals = {said.terms[at] for at in range(len(said.terms)) if said.is_capitalised(at)}
    elif len(keys) >= _LONG:
        return [run] if share >= _ENOUGH else None if share >= _TOO_FEW else []
    else:
        alone = len(held) > 1 or _STANDS_ALONE.match(said.text, said.span(run)[1])
        enough = share >= _ENOUGH and alone and _head(gold) not in keys - held
        rivals = set(said.content - asked.content)
    # Chinese characters are no words, and so a short answer in them has no other order.
    if not enough or _items(gold) & (keys - held) or re.search(f"[{HAN}]", gold.text):
        return []
    return [] if _is_altered(run, gold, said, rivals) else [run]


def is_long(gold: Text, asked: Text) -> bool:
    return len(_keys(gold, asked)) >= _LONG


def _keys(gold: Text, asked: Text) -> frozenset[str]:
    """The terms that the answer adds to the question. To one about Nepal, "Nepalese" adds nothing."""
    own = gold.content - asked.content
    roots = {term[:5] for term in asked.content if len(term) >= 5}
    new = frozenset(term for term in own - _OPTIONAL if term[:5] not in roots)
    last = (own - _OPTIONAL).intersection(gold.terms[-1:])
    return (new | last) or own


def _head(gold: Text) -> str:
    """The word that the rest of a phrase describes: the last before an "of", or else the last of all."""
    return gold.terms[gold.terms.index("of", 1) - 1] if "of" in gold.terms[1:] else gold.terms[-1]


def _items(gold: Text) -> set[str]:
    """The terms before and after each comma or "and" of a list. A reply that lacks one lacks an item."""
    if "and" not in gold.terms:
        return set()
    joints = (
        at for at in range(len(gold.terms) - 1) if not gold.adjoin(at, at + 1) or "and" in gold.terms[at : at + 2]
    )
    return {term for at in joints for term in gold.terms[at : at + 2]}


def _densest(said: Text, terms: frozenset[str], width: int) -> range:
    """The run of at most `width` terms that holds most of these."""
    places = [at for at, term in enumerate(said.terms) if term in terms]
    windows = ([at for at in places[first : first + width] if at < start + width] for first, start in enumerate(places))
    best = max(windows, key=lambda window: len({said.terms[at] for at in window}))
    return range(best[0], best[-1] + 1)


def _is_altered(run: range, gold: Text, said: Text, rivals: set[str]) -> bool:
    """Whether one of the rivals stands in the place of a missing word, as in "South" for "North Dakota"."""
    present = {*said.terms[max(0, run.start - 2) : run.stop + 2], *FUNCTION_TERMS}
    foreign = rivals - {*gold.terms, *FUNCTION_TERMS}
    for at in (at for at in run if said.terms[at] in gold.content):
        place = gold.terms.index(said.terms[at])
        for step in (-1, 1):
            if 0 <= place + step < len(gold.terms) and said.adjoin(at, at + step):
                wanted, found = gold.terms[place + step], said.terms[at + step]
                is_initial = step < 0 and found == wanted[0]
                if wanted not in present and found in foreign and not is_initial:
                    return True
    return False
