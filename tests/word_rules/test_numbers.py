import pytest

from knowsvc.word_rules.text.numbers import final_answer
from tests.support.growth import is_linear


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("3 * 4 = 12, so $\\boxed{\\frac{1}{12}}$ of the 5 jars.", "\\frac{1}{12}"),
        ("She has 3 + 4 = 7 pens.\n#### 7", "7"),
        ("#### 1. Add them up\n3 + 4 = 7", "7"),
        ("The answer is 1,250 litres, which fills 5 tanks.", "1,250"),
        ("The answer is 6 * 7 = 42.", "42"),
        ("**Final answer:** -$15", "-$15"),
        ("All of them fly, so the answer is the swift.", "the swift"),
        ("Answer: We add them.\n2 + 3 = 5\nSo there are 5 cats.", "5"),
        ("**Step 1:** 8 / 2 = 4\nEach gets **4 plums** from the 2 bags.", "4"),
        ("**Step 2: add 5**\nThat makes 9.", "9"),
        ("1. Take 20.\n2. Halve it: 20 / 2 = 10.\n3. Done.", "10"),
        ("9 - 4 = 5. Therefore, after 2 days Mr. Oak has 5 logs.", "5"),
        ("So the cost of 3 cups is $4.50. That is cheap for 2026.", "4.50"),
        ("So we add 2 and 6.\n2 + 6 = 8", "8"),
        ("She ate 3 of them, and one fell. So twenty-one are left.", "twenty-one"),
        ("It is 12, not 14.", "12"),
        ("10-4=6", "6"),
    ],
)
def test_the_final_answer_is_found(reply, answer):
    assert reply[slice(*final_answer(reply))] == answer


def test_a_number_from_the_question_gives_way():
    reply = "The 6 hens lay 18 eggs."
    assert reply[slice(*final_answer(reply, "How many eggs do 6 hens lay?"))] == "18"


@pytest.mark.parametrize("reply", ["", "Let us think.", "Step 1: read it.", "\\boxed{", "The answer is"])
def test_a_reply_without_a_result_has_none(reply):
    assert final_answer(reply) is None


@pytest.mark.parametrize("piece", ["1", "1,", "1 ", "1. ", " ", "\n", "*", "#", "\\boxed{", "one ", "answer: ", "=2"])
def test_a_long_reply_is_read_quickly(piece):
    assert is_linear(lambda size: final_answer(piece * size), 10_000)
