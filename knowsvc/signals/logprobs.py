"""Signals from the answer's own tokens. They use raw logprobs and a fixed top k, so every engine agrees.

Most of a fluent answer repeats the question or is grammar. Its claim lies in its *new* words, so several
signals look at those alone. Changing what any signal means needs a new `SIGNALS_VERSION`.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from statistics import fmean
from types import MappingProxyType
from typing import NamedTuple, TypeGuard

from knowsvc.chat.draft import Token
from knowsvc.signals.base import Claim, Signals, Source
from knowsvc.text.novelty import GRAMMAR, word_set
from knowsvc.text.words import HAN, normalise

SIGNALS_VERSION = 1
_TOP_K = 5
# vLLM lists the sampled token first, and that pushes out the last of the top.
TOP_LOGPROBS = _TOP_K + 1

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")


class _Word(NamedTuple):
    text: str
    tokens: range


class Logprobs(Source):
    name = "logprobs"
    directions = MappingProxyType(
        dict.fromkeys(("mean_logprob", "min_logprob", "new_first_logprob", "new_mean_logprob", "new_min_logprob"), 1)
        | dict.fromkeys(("spelling_doubt", "mean_tail_mass", "max_tail_mass", "new_first_tail_mass"), -1)
        | dict.fromkeys(("log_tokens", "echo_share", "log_new_words", "new_is_number"), 0)
    )

    def read(self, claim: Claim) -> Signals:
        return answer_signals(claim.tokens, claim.evidence.question)


def is_logprob(value: float | None) -> TypeGuard[float]:
    """False for null, NaN, the infinities, and the -9999 that stands for "unknown"."""
    return value is not None and -9999 < value < 1e-3


def answer_signals(tokens: Sequence[Token], question: str) -> Signals:
    """Whatever the tokens allow: nothing without their logprobs, and no tail mass without their top k."""
    logprobs = [min(token.logprob, 0.0) for token in tokens if is_logprob(token.logprob)]
    if not logprobs or len(logprobs) < len(tokens):
        return {}
    asked, said = word_set(question), list(_words(tokens))
    new = _new_words(said, asked) or [_Word("", range(len(tokens)))]
    per_word = [[logprobs[index] for index in word.tokens] for word in new]
    signals = {
        "mean_logprob": fmean(logprobs),
        "min_logprob": min(logprobs),
        "log_tokens": math.log(len(tokens)),
        "echo_share": fmean([word.text in asked for word in said] or [0]),
        "log_new_words": math.log(len(new)),
        "new_first_logprob": sum(per_word[0]),
        "new_mean_logprob": fmean(map(sum, per_word)),
        "new_min_logprob": min(map(min, per_word)),
        # A name that the model knows is certain once it has begun. An invented one is in doubt to its end.
        "spelling_doubt": math.log1p(-sum(sum(word[1:]) for word in per_word)),
        "new_is_number": float(any(word.text[:1].isdigit() for word in new[:2])),
    }
    tails = [tail for token in tokens if (tail := _tail_mass(token)) is not None]
    if len(tails) == len(tokens):
        signals |= {
            "mean_tail_mass": fmean(tails),
            "max_tail_mass": max(tails),
            "new_first_tail_mass": max(tails[index] for word in new[:3] for index in word.tokens),
        }
    return signals


def _words(tokens: Sequence[Token]) -> Iterator[_Word]:
    ends = list(accumulate(len(token.text) for token in tokens))
    for match in _WORD.finditer("".join(token.text for token in tokens)):
        first = bisect_right(ends, match.start())
        while first and not tokens[first - 1].text:  # The first bytes of the same character.
            first -= 1
        yield _Word(normalise(match.group()), range(first, bisect_left(ends, match.end()) + 1))


def _new_words(said: list[_Word], asked: frozenset[str]) -> list[_Word]:
    first_uses: dict[str, _Word] = {}
    for word in said:
        if word.text not in asked and word.text not in GRAMMAR:
            first_uses.setdefault(word.text, word)
    return list(first_uses.values())


def _tail_mass(token: Token) -> float | None:
    """The probability outside the top k: high where the model has many candidates and no favourite."""
    top = sorted(filter(is_logprob, token.alternatives), reverse=True)[:_TOP_K]
    return max(0.0, 1 - sum(map(math.exp, top))) if len(top) == _TOP_K else None
