import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.text.words import normalise, words
from knowsvc.word_rules.text.refusals import declines
from tests.support.growth import is_linear


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  São   Paulo, BRAZIL! ", "sao paulo brazil"),
        ("Sa\u0303o", "sao"),
        ("Łódź, Tromsø, İzmir, Straße", "lodz tromso izmir strasse"),
        ("Ｈ₂Ｏ", "h2o"),
        ("don’t_stop", "don t stop"),
        ("서울입니다.", "서울입니다"),
        ("हिन्दी, がっこう, Толстой", "हिन्दी がっこう толстой"),
        ("?!", ""),
    ],
)
def test_normalise(text, expected):
    assert normalise(text) == expected


def test_han_characters_and_changes_of_script_end_words():
    assert words("首都是Paris。1989년에 서울은") == ["首", "都", "是", "paris", "1989", "년에", "서울은"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text())
def test_words_keep_all_of_the_normalised_text(text):
    assert "".join(words(text)) == normalise(text).replace(" ", "")
    assert normalise(normalise(text)) == normalise(text)


@pytest.mark.parametrize(
    "text",
    [
        "I don't know",
        '"I don’t know."',
        "**I do not know.**",
        "I'm sorry, I can't say.",
        "I'm afraid I don't know who wrote that.",
        "Sorry I have no idea.",
        "I'm sorry for the confusion, but as an AI I don't have access to real-time data.",
        "I'm sorry for the confusion, but as an AI, I don't have",
        "I'm sorry, but as a text-based AI, I don't have the ability to look that up. However, I",
        "I don't have access to personal data, real-time information, or private records.",
        'I am not familiar with "Salt, Ash and Glass". Could you please provide more context?',
        "I'm not sure. If you have any other questions, feel free to ask!",
        "Lo siento, no lo sé.",
        "No tengo suficiente información sobre ese río.",
        "抱歉，我不知道。",
        "作为一个AI语言模型，我无法回答这个问题。",
        "죄송하지만 잘 모르겠습니다.",
        "그것에 대한 정보가 없습니다.",
    ],
)
def test_a_bare_refusal_declines(text):
    assert declines(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Paris",
        "No.",
        "No information can escape a black hole.",
        "There is no information loss in PNG.",
        "No knowledge of Python is required.",
        "I can't find any errors in your code.",
        "I'm sorry",
        "I'm not sure, but I think it is Paris",
        "I'm not sure but it is Paris",
        "I don't know. Paris?",
        "I can't say for sure - Paris",
        "I'm sorry for the confusion, but the capital is Paris.",
        "As an AI I don't have opinions. The answer is 4.",
        "Paris. I don't know its population.",
        'The song "I Don\'t Know" is by Ozzy Osbourne',
        '"I Don\'t Know" appears on Blizzard of Ozz',
        "I Don't Know is a song by Ozzy Osbourne",
        "No estoy seguro, pero creo que es París.",
        "No se encuentra en Europa.",
        "我不确定，可能是巴黎。",
        "잘 모르겠지만 파리입니다.",
    ],
)
def test_an_answer_does_not_decline(text):
    assert not declines(text)


@pytest.mark.parametrize("piece", ["I don't know. ", "i ", "a", '"', "“a", "我没有", "가 ", "sorry "])
def test_long_text_takes_linear_time(piece):
    assert is_linear(lambda size: declines(piece * (size // len(piece)) + "x"), 100_000)
