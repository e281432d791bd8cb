"""Where a reply gives a gold answer in another order, or gives the part of it that answers the question."""

import re

from knowsvc.evaluation.grading.terms import FUNCTION_TERMS, NEGATION, Text, stem
from knowsvc.text.words import HAN

# These say what sort of thing an answer is, and a reply may leave them out.
_SORTS = (
    "river lake mount mountain ocean sea island city county state province language people team club fc company inc "
    "ltd corporation sir dr mr mrs president king queen saint st jr factor process effect system type form group"
)
_OPTIONAL = frozenset(map(stem, _SORTS.split()))
_ASKS_WHO = re.compile(r"(?i)\bwho(?:m|se)?\b")
_ENOUGH = 0.6
# An answer with this many terms of its own can be put in words that share few of them.
_LONG = 6
_TOO_FEW = 0.25


def paraphrase(gold: Text, said: Text, asked: Text) -> list[range] | None:
    """The run of the reply that holds the gold answer's own terms, if any does. None means that it cannot be told."""
    own = gold.content - asked.content
    keys = own - _OPTIONAL or own
    held = keys & said.content
    # Chinese characters are no words, and so a short answer in them has no other order.
    if not held or (len(keys) < _LONG and re.search(f"[{HAN}]", gold.text)):
        return []
    run = _densest(said, held, width=2 * len(gold.terms) + 2)
    held &= set(said.terms[run.start : run.stop])
    share = len(held) / len(keys)
    numbers = {key for key in keys if any(map(str.isdigit, key))}
    is_name = all(gold.is_capitalised(at) for at, term in enumerate(gold.terms) if term in keys - numbers)
    if not numbers <= held or (NEGATION.search(gold.text) and not NEGATION.search(said.text)):
        return []
    if len(keys) >= _LONG and _TOO_FEW <= share < _ENOUGH:
        return None
    surname = is_name and len(gold.terms) <= 3 and held == {gold.terms[-1]} and _ASKS_WHO.search(asked.text)
    if (share < _ENOUGH and not surname) or (len(keys) < _LONG and _items(gold) & keys - held):
        return []
    if is_name and not all(said.is_capitalised(at) for at in run if said.terms[at] in held - numbers):
        return []
    return [] if len(keys) < _LONG and _is_altered(run, gold, said, asked, is_name=is_name) else [run]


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


def _is_altered(run: range, gold: Text, said: Text, asked: Text, *, is_name: bool) -> bool:
    """Whether another word stands in the place of one that is missing, as in "South" for "North Dakota"."""
    present = set(said.terms[max(0, run.start - 2) : run.stop + 2])
    for at in run:
        if said.terms[at] not in gold.content:
            continue
        place = gold.terms.index(said.terms[at])
        for step in (-1, 1):
            if not (0 <= place + step < len(gold.terms) and said.adjoin(at, at + step)):
                continue
            wanted, found = gold.terms[place + step], said.terms[at + step]
            missing = wanted not in present and wanted not in FUNCTION_TERMS
            foreign = found not in FUNCTION_TERMS and found not in gold.terms
            initial = len(found) == 1 and wanted.startswith(found) and step < 0
            if (
                missing
                and foreign
                and not initial
                and (said.is_capitalised(at + step) if is_name else found not in asked.content)
            ):
                return True
    return False
