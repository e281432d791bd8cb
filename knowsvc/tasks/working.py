"""Tell the working of a reply from its other claims, by structure.

Working restates the question or calculates from it. It is wrong where the result is, so the result's confidence stands
for it. A part that brings in something else, such as a policy or a dose, is a claim of its own.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import product

from knowsvc.claims.parts import Part
from knowsvc.text.numbers import numbers_in, with_digits
from knowsvc.text.words import words

_EQUALS = re.compile(r"[=≈＝]|\\approx")
_STEP_LABEL = re.compile(r"[\W_]*(?:\w+ )?\d{1,2}[*_]*[.:)]\s")
_SHORT_WORD = 3
_RESTATED = 0.75
# Among more numbers than this, nearly any is the result of two.
_MOST_KNOWN = 8


def restating(asked: str, answer: str, parts: Sequence[Part]) -> Iterator[Part]:
    """The parts that only lead in to the next, or have nearly all their long words from what was asked."""
    known = set(words(asked))
    for part in parts:
        text = answer[part.start : part.end]
        said = [word for word in words(text) if len(word) > _SHORT_WORD or word.isdigit()]
        if _leads_in(text) or sum(word in known for word in said) >= _RESTATED * len(said):
            yield part


def calculating(asked: str, answer: str, parts: Sequence[Part]) -> Iterator[tuple[Part, bool]]:
    """Each part that has numbers, and whether it works them out: by an equation, or from those that came before."""
    known = {Decimal(1), *_values(asked), *_values(with_digits(asked, "en"))}
    for part in parts:
        text = answer[part.start : part.end]
        label = _STEP_LABEL.match(text)
        own = [number.values for number in numbers_in(text[label.end() if label else 0 :])]
        if own:
            yield part, bool(_EQUALS.search(text)) or all(_follows(values, known) for values in own)
            known.update(*own)


def _follows(values: frozenset[Decimal], known: set[Decimal]) -> bool:
    """Whether it is a known number, or the sum, the difference, the product or the quotient of two."""
    if values & known:
        return True
    for value, one in product(values, known if len(known) <= _MOST_KNOWN else ()):
        if known & {value - one, value + one, value * one} or (one and value / one in known):
            return True
    return False


def _leads_in(text: str) -> bool:
    return text.rstrip("*_ ").endswith((":", "：")) or text.startswith("#")


def _values(text: str) -> set[Decimal]:
    return {value for number in numbers_in(text) for value in number.values}
