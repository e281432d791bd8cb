"""Signals from the logprob of each of a claim's tokens, and from the best logprob at its place.

Most of a fluent claim repeats the question, so these look at its *new* words, and at the names and numbers there.
"""

import math
from collections.abc import Sequence
from types import MappingProxyType

import numpy as np

from knowsvc.chat.draft import Draft
from knowsvc.signals.base import Evidence, Offer, Signals, Source
from knowsvc.signals.claims import Claim
from knowsvc.stats.tally import Floats

# One token far below this says no more than that the model would never have written it.
_LEAST = -12.0


class Tokens(Source):
    name = "tokens"
    directions = MappingProxyType(
        {
            "token_opening_logprob": 1,
            "token_mean_logprob": 1,
            "token_min_logprob": 1,
            "token_total_logprob": 1,
            "token_first_name_logprob": 1,
            "token_min_name_logprob": 1,
            "token_min_number_logprob": 1,
            "token_mean_best": 1,
            "token_min_best": 1,
            "token_min_name_best": 1,
            "token_spelling_doubt": -1,
            "token_regret": -1,
            "token_name_regret": -1,
            "token_mean_regret": 0,
            "token_own_logprob": 1,
            "token_has_name": 0,
            "token_has_number": 0,
            "token_adds_nothing": -1,
            "token_log_words": 0,
            "token_log_delay": -1,  # For the answer: how many tokens of claims come before its first new word.
        }
    )
    structured = None

    def is_offered(self, offer: Offer) -> bool:
        """A label's probability among the options says all that its tokens do."""
        return not (offer.is_structured and offer.main_task.has_options)

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        draft = evidence.draft
        if not len(draft.logprobs):
            return {}
        words = evidence.words_of(claim)
        own, best = held(draft.logprobs[words.tokens]), held(draft.best_logprobs[words.tokens])
        if np.isnan(best).any():
            return {}
        starts = np.minimum(words.starts - words.tokens.start, len(own) - 1)
        ends = np.minimum(words.ends - words.tokens.start, len(own))

        def by_word(values: Floats) -> Floats:
            running = np.concatenate([[0], np.cumsum(values)])
            return np.asarray(running[ends] - running[starts])

        word_logprobs = by_word(own)
        logprobs, bests = damped(word_logprobs), damped(by_word(best))
        # Where the model was sure of something else. That is 0 in its own greedy answer, and tells on another's reply.
        regrets = np.log1p(np.maximum(by_word((best - own) * np.exp(2 * best)), 0))
        new, names = words.is_new, words.is_new & words.is_name
        mean_logprob = np.average(logprobs[new], weights=words.lengths[new] + 1)
        found = {
            "token_opening_logprob": logprobs[0],
            "token_mean_logprob": mean_logprob,
            "token_min_logprob": logprobs[new].min(),
            "token_total_logprob": damped(own.sum()),
            "token_first_name_logprob": logprobs[names][:1].sum(),
            "token_min_name_logprob": logprobs[names].min(initial=0),
            "token_min_number_logprob": logprobs[new & words.is_number].min(initial=0),
            "token_mean_best": np.average(bests[new], weights=words.lengths[new] + 1),
            "token_min_best": bests[new].min(),
            "token_min_name_best": bests[names].min(initial=0),
            # A name that the model knows is certain once it has begun. An invented one is in doubt to its end.
            "token_spelling_doubt": -damped((word_logprobs - own[starts])[new].sum()),
            "token_regret": regrets[new].max(),
            "token_name_regret": regrets[names].max(initial=0),
            "token_mean_regret": regrets.mean(),
            # Doubt tells most in a claim that the model would have worded just so.
            "token_own_logprob": mean_logprob * np.exp(4 * (own - best).mean()),
            "token_has_name": names.any(),
            "token_has_number": (new & words.is_number).any(),
            "token_adds_nothing": words.adds_nothing,
            "token_log_words": math.log(new.sum()),
            "token_log_delay": _log_delay(claim, evidence),
        }
        return {name: float(value) for name, value in found.items()}


def _log_delay(claim: Claim, evidence: Evidence) -> float:
    """It counts from the reply's first claim, so no greeting moves it."""
    if not claim.is_answer:
        return 0
    draft = evidence.draft
    first = draft.positions(draft.answer_offset + evidence.outline.scored[0][0], len(draft.spelled)).start
    return math.log1p(max(evidence.words_of(claim).telling_tokens[0] - first, 0))


def mean_logprob(draft: Draft, positions: Sequence[slice]) -> Signals:
    """The baseline that a verdict shows, unless a token's logprob is missing."""
    logprobs = np.concatenate([draft.logprobs[each] for each in positions])
    if not len(logprobs) or np.isnan(logprobs).any():
        return {}
    return {"mean_logprob": float(logprobs.mean())}


def held(logprobs: Floats) -> Floats:
    """Held to the range in which they mean something."""
    return np.maximum(logprobs, _LEAST)


def damped(logprobs: Floats | float) -> Floats:
    """The step from sure to unsure says more than the step from unlikely to less likely still."""
    return np.asarray(-np.log1p(-np.minimum(logprobs, 0)))
