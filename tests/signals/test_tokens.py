"""Signals from a claim's tokens, and from further samples."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.chat.draft import Draft
from knowsvc.engines.base import logprob_entry
from knowsvc.signals.base import PassResult
from knowsvc.signals.samples import Samples
from knowsvc.signals.tokens import Tokens
from knowsvc.tasks import Prompt
from tests.support.chat import user
from tests.support.drafts import evidence_of

ASKED = Prompt(user("Who is the king?"))


def signals_of(tokens):
    """Each token is its text, its logprob and the best one. There is a set of signals for each claim."""
    entries = [logprob_entry(text, logprob, [("x", best)]) for text, logprob, best in tokens]
    evidence = replace(evidence_of(ASKED, ""), draft=Draft("".join(text for text, *_ in tokens), entries))
    return [Tokens().read(claim, evidence) for claim in evidence.claims]


def test_doubt_counts_in_the_new_words_of_its_own_claim():
    def lowest(*doubts):
        evidence = evidence_of(ASKED, "The king is Zor. He was born in 1950.", doubts=doubts)
        return [round(Tokens().read(claim, evidence)["token_min_logprob"], 1) for claim in evidence.claims]

    assert lowest() == lowest("king") == [0, 0]
    assert (lowest("Zor"), lowest("1950")) == ([-1.1, 0], [0, -1.1])


def test_regret_is_where_the_model_was_sure_of_something_else():
    own, unsure, sure = (signals_of([("Zor", -4, best)])[0]["token_regret"] for best in (-4, -2, -0.01))
    assert own == 0 < unsure < 0.1 < 1 < sure


def test_a_characters_first_bytes_belong_to_its_word():
    (signals,) = signals_of([("", -1, -1), ("北", -2, -2), ("京", -0.5, -0.5)])
    assert signals["token_opening_logprob"] == pytest.approx(-math.log1p(3))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["", " ", "a", "北", "7", ". ", "_", "É", "\n- ", "|"]), st.floats(-50, 0))))
def test_every_claim_of_any_answer_has_every_signal(pieces):
    for signals in signals_of([(text, logprob, -2.0) for text, logprob in pieces]):
        assert signals.keys() == Tokens.directions.keys() and all(map(math.isfinite, signals.values()))


def test_agreement_looks_at_what_the_claim_adds():
    samples = ["The king is Zor.", "Zor", "The king is Bo.", ""]
    evidence = evidence_of(ASKED, "The king is Zor.").with_passes({Samples.name: PassResult(samples)})
    assert Samples().read(evidence.claims[0], evidence)["agreement"] == 0.5
