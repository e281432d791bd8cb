import pytest

from knowsvc.word_rules.text.options import chosen_option
from tests.support.growth import is_linear

METALS = ["iron", "the copper wire", "tin", "white gold"]


@pytest.mark.parametrize(
    ("reply", "index", "span"),
    [
        ("B", 1, "B"),
        ("b.", 1, "b"),
        ("**C**", 2, "C"),
        ("(d) white gold", 3, "d) white gold"),
        ("3", 2, "3"),
        ("Option 2 fits best.", 1, "2"),
        ("A. iron", 0, "A. iron"),
        ("Answer:\nA Iron", 0, "A Iron"),
        ("A fair guess would be C.", 2, "C"),
        ("A is the one.", 0, "A"),
        ("I'd go with D", 3, "D"),
        ("Copper wires.", 1, "Copper wires"),
        ("C. Tin is softer than iron.", 2, "C. Tin"),
        ("D. A precious metal.", 3, "D"),
        ("B. tin", 1, "B. tin"),
        ("It isn't A, so C.", 2, "C"),
        ("The answer is C, not A.", 2, "C"),
        ("A is wrong. B is incorrect. D is correct.", 3, "D"),
        ("Iron rusts and tin is soft, so white gold.", 3, "white gold"),
        ("It is tin. Iron would rust.", 2, "tin"),
        ("A. iron: rusts\nB. copper wire: bends\n\nThe best option is B.", 1, "B"),
        ("The answer is A. No, wait: the answer is C.", 2, "C"),
        ("\\boxed{\\text{B}}", 1, "B"),
        ("答案是C。", 2, "C"),
    ],
)
def test_an_option_is_chosen_by_letter_number_or_text(reply, index, span):
    chosen = chosen_option(reply, METALS)
    assert (chosen.index, reply[chosen.start : chosen.end]) == (index, span)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A metal that melts at 230 °C.",
        "It holds vitamin C.",
        "It is not tin.",
        "I don't think it is B.",
        "Either A or B.",
        "The answer is A or C.",
        "iron, tin, white gold",
        "A. iron\nB. the copper wire\nC. tin\nD. white gold",
        "There are 2 of them.",
        "Tinsel.",
        "E",
    ],
)
def test_an_option_that_is_only_mentioned_or_denied_is_not_chosen(reply):
    assert chosen_option(reply, METALS) is None


@pytest.mark.parametrize(
    ("options", "reply", "index"),
    [
        (["spam", "not spam"], "This is not spam.", 1),
        (["4", "3", "2", "1"], "1", 3),
        (["5", "-5", "0.5"], "It is -5.", 1),
        (["C", "C++", "Go"], "C++", 1),
        (["vitamin D", "vitamin A"], "Vitamin A.", 1),
        (["card", "cards"], "cards", 1),
        (["lost_card", "new_pin"], "Lost card", 0),
        (["T. S. Eliot", "C. S. Lewis", "E. Nesbit"], "C. S. Lewis", 1),
        (["北京", "上海"], "是上海。", 1),
    ],
)
def test_options_that_look_alike_are_told_apart(options, reply, index):
    assert chosen_option(reply, options).index == index


@pytest.mark.parametrize("piece", ["A ", "tin, ", " ", "*", "not ", "B. "])
def test_a_long_reply_is_read_quickly(piece):
    assert is_linear(lambda size: chosen_option(piece * size, METALS), 5000)
