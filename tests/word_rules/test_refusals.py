import pytest

from knowsvc.word_rules.text.refusals import declines
from tests.support.growth import is_linear


@pytest.mark.parametrize(
    "text",
    [
        "I have no idea [2].",
        "- *I cannot say* (Source 1)",
        "The article doesn't say when it opens.",
        "Unfortunately, the provided documents do not contain any information about a fee.",
        "The text says nothing about it, so I can't tell.",
        "The passage makes no mention of a fee. Let me know if you need anything else.",
        "According to the given context, the opening hours are not specified.",
        "No price is mentioned.",
        "Not stated.",
        "The height isn't given in the excerpt.",
        "It is not mentioned who built it.",
        "The answer is not in the text.",
        "There is no mention of a deposit in the documents you shared.",
        "That cannot be determined.",
        "The author's age can't be inferred from this passage.",
        "Based on the information provided it is not possible to say.",
        "I could not find the price in the search results.",
        "**Unknown.**",
        "Insufficient information.",
    ],
)
def test_a_reply_that_only_says_that_its_sources_are_silent_declines(text):
    assert declines(text)


@pytest.mark.parametrize(
    "text",
    [
        "Based on the context",
        "As a language model I would guess Oslo, though I'm not sure.",
        "Sorry for the wait it is Oslo. I don't know more.",
        "Based on the context, it opens at nine.",
        "The text doesn't say, but it is usually twelve euros.",
        "The text doesn't say so it was built in 1900.",
        "The fee is $5 and the date is not mentioned.",
        "No, the article does not mention Oslo.",
        "The document does not contain any errors.",
        "The policy does not cover floods.",
        "Breakfast is not provided.",
        "Towels are not included in the price.",
        "God is not mentioned in the Book of Esther.",
        "Position and momentum cannot be determined together.",
        "It is impossible to know both position and momentum.",
        "The cause of the disease is unknown.",
        "Unknown Pleasures",
        'It prints "not specified".',
    ],
)
def test_an_answer_that_holds_such_words_is_an_answer(text):
    assert not declines(text)


@pytest.mark.parametrize("piece", ["the text ", "so ", "not mentioned ", "there is nothing ", "in the context "])
def test_long_text_takes_linear_time(piece):
    assert is_linear(lambda size: declines(piece * (size // len(piece)) + "x"), 100_000)
