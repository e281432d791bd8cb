import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.word_rules.passages import Passage
from knowsvc.word_rules.text.evidence import Index
from knowsvc.word_rules.text.support import DIRECTIONS, support
from tests.support.growth import is_linear


def passage(text):
    return Passage(0, None, 0, len(text), text)


PASSAGES = [
    passage("The shop was founded by Mara Quill in 1987. It is open on Saturdays."),
    passage("Parcels arrive within 4 days. Sale items cannot be returned. Gift cards last for twenty-four months."),
]


def of(question, sentence, passages=PASSAGES):
    return support(question, passages, Index([each.text for each in passages]), [sentence])[0]


@pytest.mark.parametrize(
    ("question", "sentence", "told"),
    [
        ("Who founded the shop?", "**Mara Quill** founded it [1].", "The shop was founded by Mara Quill in 1987."),
        ("How long is delivery?", "A parcel arrives within four days.", "Parcels arrive within 4 days."),
        ("How long do gift cards last?", "24 months.", "Gift cards last for twenty-four months."),
        ("Can I return sale items?", "No, they can't be returned.", "Sale items cannot be returned."),
        ("Is it closed on Saturdays?", "No, it is open on Saturdays.", "It is open on Saturdays."),
        ("Is it open on Saturdays?", "Yes.", "It is open on Saturdays."),
    ],
)
def test_a_sentence_points_to_what_supports_it(question, sentence, told):
    found, start, end = of(question, sentence).span
    assert found.text[start:end] == told


@pytest.mark.parametrize(
    ("question", "sentence"),
    [
        ("Is there a fee for returns?", "There is a fee of $15 for returns."),
        ("Is there a fee for returns?", "Yes, there is a fee for returns."),
        ("Who founded the shop?", "The shop was founded by Tom Reed."),
        ("Can I return sale items?", "Yes, sale items can be returned."),
        ("Is it open on Saturdays?", "It is closed on Saturdays."),
    ],
)
def test_what_is_invented_or_contradicted_has_no_span(question, sentence):
    assert of(question, sentence).span is None


@pytest.mark.parametrize(
    ("told", "said", "supported"),
    [
        ("takes 8 days", "$8", False),
        ("takes eight days", "8 euros", False),
        ("costs £8", "8%", False),
        ("costs 8 dollars", "$8", True),
        ("costs EUR 8 each", "8 €", True),
        ("costs 8", "$8", True),
        ("costs 8 percent", "8%", True),
    ],
)
def test_an_amount_needs_a_number_that_measures_the_same(told, said, supported):
    found = of("What does a repair cost?", f"A repair is {said}.", [passage(f"A repair {told}.")])
    assert (found.span is not None, found.measures["stray_name"]) == (supported, not supported)


def test_no_measure_favours_a_wrong_answer():
    question = "When was the shop founded?"
    right, wrong = (of(question, f"The shop was founded in {when}.").measures for when in ("1987", "Leeds"))
    gains = [direction * (right[key] - wrong[key]) for key, direction in DIRECTIONS.items()]
    assert min(gains) >= 0 and sum(gain > 0 for gain in gains) >= 4


def test_a_question_that_the_passage_only_nearly_answers_is_noticed():
    assert not of("Who founded the shop in 1987?", "Mara Quill.").measures["question_differs"]
    assert of("Who founded the shop in 1978?", "Mara Quill.").measures["question_differs"]
    assert of("Who never founded the shop?", "Mara Quill.").measures["question_differs"]


def test_a_script_without_spaces_is_matched():
    passages = [passage("图书馆建于1964年。它有三层楼。")]
    assert of("图书馆建于哪一年？", "建于1964年。", passages).span[1:] == (0, 11)
    assert of("图书馆建于哪一年？", "建于1970年。", passages).span is None


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(), st.lists(st.text() | st.just("It is 5. So it is."), max_size=2), st.text() | st.just("It is 5."))
def test_any_text_has_every_measure(question, texts, sentence):
    span, measures = of(question, sentence, [passage(text) for text in texts])
    assert measures.keys() == DIRECTIONS.keys() and all(map(math.isfinite, measures.values()))
    assert span is None or 0 <= span.start < span.end <= len(span.passage.text)


def test_a_long_answer_against_long_passages_is_quick():
    told = [f"Order {number} of the shop was sent to depot {number * 7} by rail." for number in range(2000)]

    def supported(size):
        text = " ".join(told[:size])
        return support("Where were the orders sent?", [passage(text)], Index([text]), told[size // 4 : size * 3 // 10])

    found = supported(2000)
    assert is_linear(supported, 2000)
    assert [each.span.passage.text[each.span.start : each.span.end] for each in found] == told[500:600]
