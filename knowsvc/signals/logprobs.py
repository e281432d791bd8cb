"""The numbers that a calibration reads. They use raw logprobs and a fixed top k, so every engine agrees.

Most of a fluent answer repeats the question or is grammar. Its claim lies in its *new* words, so several
signals look at those alone. Changing what any signal means needs a new `SIGNALS_VERSION`.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple, TypeGuard

from knowsvc.chat.draft import Token
from knowsvc.text.words import HAN, normalise, words

Signals = dict[str, float]

SIGNALS_VERSION = 1
_TOP_K = 5
# vLLM lists the sampled token first, and that pushes out the last of the top.
TOP_LOGPROBS = _TOP_K + 1

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_GRAMMAR = frozenset(
    words(
        "a also an and are as at be been being but by called did do does for from had has have he her his in is "
        "it its known named not of on or s she that the their these they this those to was were what which who with"
    )
)


class _Word(NamedTuple):
    text: str
    tokens: range


def is_logprob(value: float | None) -> TypeGuard[float]:
    """False for null, NaN, the infinities, and the -9999 that stands for "unknown"."""
    return value is not None and -9999 < value < 1e-3


def meta_signals(yes: float, no: float) -> Signals:
    return {
        "meta_yes": (1 + math.tanh((yes - no) / 2)) / 2,
        "meta_mass": min(1.0, math.exp(yes) + math.exp(no)),
        "meta_log_odds": yes - no,
    }


def answer_signals(tokens: Sequence[Token], question: str) -> Signals:
    """Whatever the tokens allow: nothing without their logprobs, and no tail mass without their top k."""
    logprobs = [min(token.logprob, 0.0) for token in tokens if is_logprob(token.logprob)]
    if not logprobs or len(logprobs) < len(tokens):
        return {}
    asked, said = _word_set(question), list(_words(tokens))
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


def agreement_signals(answer: str, samples: Sequence[str], question: str) -> Signals:
    """How far other samples make the same claim: in all their new words, and in the answer's first two."""
    ours, theirs = claim_of(answer, question), [_claim_set(sample, question) for sample in samples]
    return {
        "agreement": fmean(2 * len(other & set(ours)) / (len(other) + len(set(ours))) for other in theirs),
        "lead_agreement": fmean(word in other for other in theirs for word in ours[:2]),
    }


def claim_of(text: str, question: str) -> list[str]:
    """The words that an answer adds to its question."""
    skipped = _word_set(question)
    return [word for word in words(text) if word not in skipped and word not in _GRAMMAR] or words(text) or [text]


# Each sentence of a long answer is held against the same question, and the same samples.
@lru_cache(maxsize=2)
def _word_set(text: str) -> frozenset[str]:
    return frozenset(words(text))


@lru_cache(maxsize=8)
def _claim_set(text: str, question: str) -> frozenset[str]:
    return frozenset(claim_of(text, question))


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
        if word.text not in asked and word.text not in _GRAMMAR:
            first_uses.setdefault(word.text, word)
    return list(first_uses.values())


def _tail_mass(token: Token) -> float | None:
    """The probability outside the top k: high where the model has many candidates and no favourite."""
    top = sorted(filter(is_logprob, token.alternatives), reverse=True)[:_TOP_K]
    return max(0.0, 1 - sum(map(math.exp, top))) if len(top) == _TOP_K else None
