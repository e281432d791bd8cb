"""Where a leaf's value stands in the request."""

import re
from collections.abc import Sequence

from knowsvc.chat.leaves import Leaf
from knowsvc.protocol import Support
from knowsvc.signals.base import Evidence
from knowsvc.signals.claims import Claim, in_words
from knowsvc.signals.excerpts import Sentence
from knowsvc.signals.holdings import Holdings, holdings_of
from knowsvc.tasks.layout import SYSTEM_ROLES, Passage
from knowsvc.text import numbers
from knowsvc.text.words import words

_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,29})(?:\.\d{1,12})?")


def places_of(leaf: Leaf, holdings: Holdings) -> Sequence[Sentence]:
    text = str(leaf.value)
    if isinstance(leaf.value, bool):
        return ()
    if day := numbers.month_and_day(text):
        return [sentence for sentence in holdings.with_day(day) if numbers.allows_year(sentence.text, text)]
    if _DECIMAL.fullmatch(text):
        return [sentence for _, sentence in holdings.with_number(next(numbers.numbers_in(text)))]
    return holdings.with_words(words(text))


def name_share(leaf: Leaf, sentence: Sentence) -> float:
    name = words(in_words(leaf.key))
    return sum(word in sentence.words for word in name) / max(1, len(name))


def support_of(leaf: Leaf, evidence: Evidence) -> Support | None:
    """The sentence or the line that holds its value. Of several, that which has most of its name."""
    if leaf.kind != "value" or leaf.is_empty:
        return None
    places = places_of(leaf, holdings_of(evidence.sources))
    return Support(**max(places, key=lambda each: name_share(leaf, each)).place) if places else None


def without_instructions(evidence: Evidence, claims: Sequence[Claim]) -> tuple[Passage, ...]:
    """The sources, less the system messages that none of these claims' free values was taken from.

    An instruction names every field, so its sentences would crowd the document's out of an excerpt.
    """
    holdings, messages = holdings_of(evidence.sources), evidence.prompt.messages
    free = (claim.leaf for claim in claims if claim.leaf and not (claim.leaf.is_empty or claim.leaf.is_listed))
    used = {sentence.passage for leaf in free for sentence in places_of(leaf, holdings)}
    if not used:
        return evidence.sources
    instructions = {at for at, message in enumerate(messages) if message["role"] in SYSTEM_ROLES}
    return tuple(each for each in evidence.sources if each in used or each.message not in instructions)
