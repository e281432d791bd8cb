"""Signals from all of an answer's tokens. Calibrations of format 1, and fits on the labels of that time, read these."""

import math
from collections.abc import Sequence
from statistics import fmean
from types import MappingProxyType

from knowsvc.chat.draft import Token, alternatives, is_logprob
from knowsvc.chat.request import last_question
from knowsvc.signals.base import Signals
from knowsvc.word_rules.signals.base import Claim, Source
from knowsvc.word_rules.signals.tokens import Word, new_words, tail_mass, words_of
from knowsvc.word_rules.text.novelty import word_set


class Logprobs(Source):
    name = "logprobs"
    on_demand = True
    directions = MappingProxyType(
        dict.fromkeys(("mean_logprob", "min_logprob", "new_first_logprob", "new_mean_logprob", "new_min_logprob"), 1)
        | dict.fromkeys(("spelling_doubt", "mean_tail_mass", "max_tail_mass", "new_first_tail_mass"), -1)
        | dict.fromkeys(("log_tokens", "echo_share", "log_new_words", "new_is_number"), 0)
    )

    def read_words(self, claim: Claim) -> Signals:
        tokens = claim.evidence.draft.answer_tokens if claim.is_whole else claim.tokens
        return answer_signals(tokens, last_question(claim.evidence.prompt.messages))


def answer_signals(tokens: Sequence[Token], question: str) -> Signals:
    """Whatever the tokens allow: nothing without their logprobs, and no tail mass without their top k."""
    logprobs = [min(token.logprob, 0.0) for token in tokens if is_logprob(token.logprob)]
    if not logprobs or len(logprobs) < len(tokens):
        return {}
    asked, said = word_set(question), list(words_of(tokens))
    new = new_words(said, asked) or [Word("", range(len(tokens)))]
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
    tails = [tail for token in tokens if (tail := tail_mass(alternatives(token))) is not None]
    if len(tails) == len(tokens):
        signals |= {
            "mean_tail_mass": fmean(tails),
            "max_tail_mass": max(tails),
            "new_first_tail_mass": max(tails[index] for word in new[:3] for index in word.tokens),
        }
    return signals
