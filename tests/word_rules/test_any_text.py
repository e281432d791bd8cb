"""The word rules cope with any text, in linear time. What they make of a text is pinned in tests/compatibility."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.chat.draft import Draft
from knowsvc.engines.base import logprob_entry
from knowsvc.tasks.layout import Passage
from knowsvc.word_rules.passages import Reading
from knowsvc.word_rules.signals.logprobs import answer_signals
from knowsvc.word_rules.text.evidence import Index
from knowsvc.word_rules.text.markup import plain
from knowsvc.word_rules.text.numbers import final_answer
from knowsvc.word_rules.text.options import chosen_option
from knowsvc.word_rules.text.refusals import declines
from knowsvc.word_rules.text.support import DIRECTIONS, support
from tests.support.growth import is_linear

RULES = {
    "markup": (plain, ["*a ", "`a", "[1", "\n", "- ", "```\n", "(source"]),
    "numbers": (final_answer, ["1,", "1. ", "\\boxed{", "answer: ", "=2"]),
    "options": (lambda text: chosen_option(text, ["tin", "lead"]), ["A ", "tin, ", "not "]),
    "passages": (lambda text: Reading(text, from_user=True), ["\n", "<doc>", "Q: a?\n", "A. x\n", "which "]),
    "refusals": (declines, ["the text ", "not mentioned ", "there is nothing "]),
}


@pytest.mark.parametrize("rule", RULES)
def test_long_text_takes_linear_time(rule):
    work, pieces = RULES[rule]
    for piece in pieces:
        assert is_linear(lambda size, piece=piece: work(piece * size + "*x?"), 5000), piece


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["", " ", "a", "北", "7", ".", "_", "é", "</think>"]), st.floats(-50, 0))))
def test_signals_are_finite_for_any_answer(pieces):
    entries = [logprob_entry(text, logprob, [("x", -2.0)] * 6) for text, logprob in pieces]
    draft = Draft("".join(text for text, _ in pieces), entries)
    signals = answer_signals(draft.answer_tokens, "a?")
    assert all(map(math.isfinite, signals.values()))
    assert signals or not draft.answer


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.lists(st.text() | st.just("It is 5. So it is."), max_size=2), st.text() | st.just("It is 5."))
def test_any_text_has_every_measure_of_support(question, texts, sentence):
    passages = [Passage(0, None, 0, len(text), text) for text in texts]
    ((span, measures),) = support(question, passages, Index(texts), [sentence])
    assert measures.keys() == DIRECTIONS.keys() and all(map(math.isfinite, measures.values()))
    assert span is None or 0 <= span.start < span.end <= len(span.passage.text)
