"""Signals from the tokens that decide an answer: not its courtesies, its markup, or the working before its result.

Most of a fluent answer repeats the question or is grammar, so these look at its *new* words.
"""

import math
from functools import lru_cache
from statistics import fmean
from types import MappingProxyType

from knowsvc.chat.draft import Token, token_text
from knowsvc.signals.base import Claim, Signals, Source
from knowsvc.signals.tokens import TOP_K, damped, held, is_logprob, tail_mass
from knowsvc.text.novelty import GRAMMAR, word_set
from knowsvc.text.words import normalise


class ClaimTokens(Source):
    name = "claim"
    directions = MappingProxyType(
        {
            "claim_first_logprob": 1,
            "claim_mean_logprob": 1,
            "claim_min_logprob": 1,
            "claim_regret": -1,
            "claim_spelling_doubt": -1,
            "claim_first_tail_mass": -1,
            "claim_mean_tail_mass": -1,
            "claim_max_tail_mass": -1,
            "claim_log_words": -1,
            "claim_is_number": 0,
            "claim_adds_nothing": -1,
            "claim_is_cut_off": -1,
            "claim_log_delay": -1,
        }
    )

    def read(self, claim: Claim) -> Signals:
        draft = claim.evidence.draft
        tails = {token.position: tail for token in claim.tokens if (tail := tail_mass(token)) is not None}
        if not tails or len(tails) < len(claim.tokens) or not all(is_logprob(each.logprob) for each in claim.tokens):
            return {}
        asked, words = word_set(claim.evidence.prompt.question), claim.new_words or [claim.tokens]
        openings = [_opening(word[0], draft.entries[word[0].position].get("top_logprobs", []), asked) for word in words]
        firsts = [logprob for logprob, _ in openings]
        rests = [sum(held(token) for token in word[1:]) for word in words]
        whole = [first + rest for first, rest in zip(firsts, rests, strict=True)]
        return {
            "claim_first_logprob": damped(whole[0]),
            "claim_mean_logprob": fmean(map(damped, whole)),
            "claim_min_logprob": damped(min(whole)),
            # How far the model preferred another word. That is 0 in a greedy answer, and tells on another's reply.
            "claim_regret": math.log1p(max(regret for _, regret in openings)),
            # A name that the model knows is certain once it has begun. An invented one is in doubt to its end.
            "claim_spelling_doubt": math.log1p(-sum(rests)),
            "claim_first_tail_mass": max(tails[token.position] for word in words[:3] for token in word),
            "claim_mean_tail_mass": fmean(tails[word[0].position] for word in words),
            "claim_max_tail_mass": max(tails[token.position] for word in words for token in word),
            "claim_log_words": math.log(len(words)),
            "claim_is_number": float(any(token.text.strip()[:1].isdigit() for word in words[:2] for token in word)),
            "claim_adds_nothing": float(not claim.new_words),
            "claim_is_cut_off": float(draft.cut_off),
            "claim_log_delay": math.log1p(words[0][0].position - draft.answer_tokens[0].position),
        }


def _opening(token: Token, alternatives: list[dict[str, object]], asked: frozenset[str]) -> tuple[float, float]:
    """A word's first token among its rivals: its logprob, and how far the likeliest rival lies above it.

    An alternative that would only have worded the answer otherwise, such as "The" before "Paris", is no rival.
    """
    own, logprob = _word(token.text), held(token)
    ranked = sorted(zip(token.alternatives, alternatives, strict=True), key=lambda each: -(each[0] or 0))[:TOP_K]
    others = [(_word(token_text(entry)), value) for value, entry in ranked if is_logprob(value)]
    others = [(word, value) for word, value in others if word != own]
    rivals = [value for word, value in others if word and word not in asked and word not in GRAMMAR]
    wording = sum(math.exp(value) for _, value in others) - sum(map(math.exp, rivals))
    return min(0.0, logprob - math.log(max(1 - wording, 0.01))), max(0.0, max(rivals, default=logprob) - logprob)


_word = lru_cache(maxsize=16384)(normalise)
