"""Signals from the tokens that decide an answer: not its courtesies, its markup, or the working before its result.

Most of a fluent answer repeats the question or is grammar, so these look at its *new* words.
"""

import math
from statistics import fmean
from types import MappingProxyType

from knowsvc.chat.draft import Token, alternatives, is_logprob, token_text
from knowsvc.protocol import Json
from knowsvc.signals.base import Signals
from knowsvc.word_rules.signals.base import Claim, Source
from knowsvc.word_rules.signals.tokens import TOP_K, damped, held, tail_mass, word_of
from knowsvc.word_rules.text.novelty import GRAMMAR, word_set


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

    def read_words(self, claim: Claim) -> Signals:
        ranked = {token.position: alternatives(token) for token in claim.tokens}
        tails = {position: tail for position, top in ranked.items() if (tail := tail_mass(top)) is not None}
        if not tails or len(tails) < len(claim.tokens) or not all(is_logprob(each.logprob) for each in claim.tokens):
            return {}
        asked, words = word_set(claim.evidence.prompt.question), claim.new_words or [claim.tokens]
        firsts, regrets = zip(*[_opening(word[0], ranked[word[0].position], asked) for word in words], strict=True)
        rests = [sum(map(held, word[1:])) for word in words]
        whole = [first + rest for first, rest in zip(firsts, rests, strict=True)]
        return {
            "claim_first_logprob": damped(whole[0]),
            "claim_mean_logprob": fmean(list(map(damped, whole))),
            "claim_min_logprob": damped(min(whole)),
            # How far the model preferred another word. That is 0 in a greedy answer, and tells on another's reply.
            "claim_regret": math.log1p(max(regrets)),
            # A name that the model knows is certain once it has begun. An invented one is in doubt to its end.
            "claim_spelling_doubt": math.log1p(-sum(rests)),
            "claim_first_tail_mass": max(tails[token.position] for word in words[:3] for token in word),
            "claim_mean_tail_mass": fmean([tails[word[0].position] for word in words]),
            "claim_max_tail_mass": max(tails[token.position] for word in words for token in word),
            "claim_log_words": math.log(len(words)),
            "claim_is_number": float(any(token.text.strip()[:1].isdigit() for word in words[:2] for token in word)),
            "claim_adds_nothing": float(not claim.new_words),
            "claim_is_cut_off": float(claim.evidence.is_cut_off),
            "claim_log_delay": math.log1p(max(words[0][0].position - claim.evidence.first_position, 0)),
        }


def _opening(token: Token, ranked: list[Json], asked: frozenset[str]) -> tuple[float, float]:
    """A word's first token among its rivals: its logprob, and how far the likeliest rival lies above it.

    An alternative that would only have worded the answer otherwise, such as "The" before "Paris", is no rival.
    """
    own, logprob = word_of(token.text), held(token)
    wording, best = 0.0, logprob
    for top in ranked[:TOP_K]:
        if (word := word_of(token_text(top))) == own:
            continue
        if not word or word in asked or word in GRAMMAR:
            wording += math.exp(top["logprob"])
        elif top["logprob"] > best:
            best = top["logprob"]
    return min(0.0, logprob - math.log(max(1 - wording, 0.01))), best - logprob
