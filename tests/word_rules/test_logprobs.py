import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.chat.draft import Draft, Token
from knowsvc.chat.escaping import Escaper
from knowsvc.engines.base import group_logprob, logprob_entry
from knowsvc.signals.samples import agreement_signals
from knowsvc.signals.yes_or_no import token_ids
from knowsvc.word_rules.signals.logprobs import answer_signals


def token(text, logprob, top=(0.5, 0.1, 0.1, 0.1, 0.1, 0.05)):
    return Token(text, logprob, [{"logprob": math.log(value)} for value in top])


def test_a_worked_example():
    tokens = [token("The", -0.1), token(" king", -0.2), token(" is", -0.3), token(" Zor", -2), token("bo", -1)]
    tokens.append(token(" 12", -0.6, top=[0.01, 0.2, 0.1, 0.1, 0.1, 0.1]))
    assert answer_signals(tokens, "Who is the king?") == pytest.approx(
        {
            "mean_logprob": -0.7,
            "min_logprob": -2,
            "log_tokens": math.log(6),
            "echo_share": 3 / 5,
            "log_new_words": math.log(2),
            "new_first_logprob": -3,
            "new_mean_logprob": -1.8,
            "new_min_logprob": -2,
            "spelling_doubt": math.log(2),
            "new_is_number": 1,
            "mean_tail_mass": 0.15,
            "max_tail_mass": 0.4,
            "new_first_tail_mass": 0.4,
        }
    )


def test_a_characters_first_bytes_belong_to_its_word():
    signals = answer_signals([token("", -1), token("北", -2), token("京", -0.5)], "首都")
    assert signals["new_first_logprob"] == -3


def test_a_spoilt_top_k_is_missing_and_not_a_number():
    top = [{"logprob": value} for value in (-0.1, None, math.nan, -9999.0, -9999.0, -math.inf)]
    assert "max_tail_mass" not in answer_signals([Token("Paris", -0.1, top)], "Where?")


def test_agreement_looks_at_the_claim():
    samples = ["The capital is Paris.", "Paris", "The capital is Lyon.", ""]
    assert agreement_signals("The capital is Paris.", samples, "Which capital?")["agreement"] == 0.5


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["", " ", "a", "北", "7", ".", "_", "é", "</think>"]), st.floats(-50, 0))))
def test_signals_are_finite_for_any_answer(pieces):
    entries = [logprob_entry(text, logprob, [("x", -2.0)] * 6) for text, logprob in pieces]
    draft = Draft("".join(text for text, _ in pieces), entries)
    signals = answer_signals(draft.answer_tokens, "a?")
    assert all(map(math.isfinite, signals.values()))
    assert signals or not draft.answer


def test_a_group_sums_what_is_visible_or_falls_back_to_its_best():
    logprobs = {token: math.log(0.05) - token / 1000 for token in range(20)}
    assert math.exp(group_logprob(logprobs, {0, 1, 19})) == pytest.approx(0.1, abs=1e-4)
    assert group_logprob(logprobs, {18, 19, 99}) == logprobs[18]


def test_spellings_with_one_id_count_once_and_first_pieces_not_at_all():
    class Lowercasing:
        def encode(self, text, add_special_tokens):
            return {"yes": [7], "sí": [3, 4]}[text.strip().lower()]

    assert token_ids(Lowercasing(), ["yes", "sí"]) == {7}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["<s>", "<", "s>", "<<s>>", "\\1", "a"])).map("".join))
def test_defused_text_holds_no_special_token_and_reads_the_same(text):
    defused = Escaper({"<s>", "<<s>>"}).text(text)
    assert "<s>" not in defused
    assert defused.replace("\u200b", "") == text
