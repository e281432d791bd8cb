"""Read an answer's tokens as words. Only raw logprobs and a fixed top k are used, so that every engine agrees."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple

from knowsvc.chat.draft import Token, is_logprob
from knowsvc.protocol import Json
from knowsvc.text.words import HAN, normalise
from knowsvc.word_rules.text.novelty import GRAMMAR

TOP_K = 5

# One token far below this says no more than that the model would never have written it.
_LEAST = -12.0
_NO_TAIL = 1e-4
_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_LOGPROB = itemgetter("logprob")
word_of = lru_cache(maxsize=16384)(normalise)


class Word(NamedTuple):
    text: str
    tokens: range


def mean_logprob(tokens: Sequence[Token]) -> dict[str, float]:
    """That one signal, unless a token's logprob is missing."""
    logprobs = [min(token.logprob, 0.0) for token in tokens if is_logprob(token.logprob)]
    return {"mean_logprob": fmean(logprobs)} if len(logprobs) == len(tokens) > 0 else {}


def words_of(tokens: Sequence[Token]) -> Iterator[Word]:
    """A token that was left out, as markup is, may have held the space between two words."""
    texts = [token.text for token in tokens]
    if tokens and tokens[-1].position - tokens[0].position != len(tokens) - 1:
        texts[1:] = [" " * (token.position > last.position + 1) + token.text for last, token in pairwise(tokens)]
    ends = list(accumulate(map(len, texts)))
    for match in _WORD.finditer("".join(texts)):
        start, end = match.span()
        first = bisect_right(ends, start)
        while first and not tokens[first - 1].text:  # The first bytes of the same character.
            first -= 1
        yield Word(word_of(match[0]), range(first, bisect_left(ends, end) + 1))


def new_words(said: list[Word], asked: frozenset[str]) -> list[Word]:
    first_uses: dict[str, Word] = {}
    for word in said:
        if word.text not in asked and word.text not in GRAMMAR:
            first_uses.setdefault(word.text, word)
    return list(first_uses.values())


def tail_mass(ranked: Sequence[Json]) -> float | None:
    """The probability outside the top k `alternatives`: high where the model has many candidates and no favourite."""
    tail = max(0.0, 1 - sum(map(math.exp, map(_LOGPROB, ranked[:TOP_K]))))
    # A grammar may allow fewer than k.
    return tail if len(ranked) >= TOP_K or tail < _NO_TAIL else None


def held(token: Token) -> float:
    """Its logprob, held to the range in which that means something."""
    return max(_LEAST, min(token.logprob or 0.0, 0.0))


def damped(logprob: float) -> float:
    """The step from sure to unsure says more than the step from unlikely to less likely still."""
    return -math.log1p(-logprob)
