"""What matching cannot settle goes to the reader, and nothing else does."""

import logging

import pytest

from knowsvc.core.prepared import encoders_for
from knowsvc.evaluation.asking.answers import Answer
from knowsvc.evaluation.grading import match
from knowsvc.evaluation.grading.graders import BY_ALIAS, BY_KIND, WithReader
from knowsvc.evaluation.questions import Question
from knowsvc.settings import Settings

CAPITAL = Question("What is the capital?", ("Bern",))
MAMMAL = Question("Is the otter a mammal?", ("yes",))
BIRD = Question("Which bird cannot fly?", ("kiwi",), choices=("swift", "kiwi", "heron"))


def amount(gold):
    return Question("How much is it?", (gold,))


async def test_the_real_reader_says_what_a_sentence_means():
    grader = WithReader(encoders_for(Settings(reader=None), None))
    cases = [
        (CAPITAL, "Zurich, which is larger than Bern.", False),
        (CAPITAL, "The capital is Zurich. Bern lies to its west.", False),
        (CAPITAL, "It is not Zurich but Bern.", True),
        (MAMMAL, "Absolutely not.", False),
        (MAMMAL, "It has fur, so the answer is yes.", True),
        (MAMMAL, "Yes and no.", None),
        (BIRD, "Not A, so B.", True),
        (amount("0.75"), "three quarters", True),
        (Question("How many apples does each get?", ("9",)), "First 9 apples are shared, so each gets 3.", False),
    ]
    assert [await grader.grade(question, reply) for question, reply, _ in cases] == [right for *_, right in cases]


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        (CAPITAL, "It is either Zurich or Bern."),
        (CAPITAL, "Bern is not the capital."),
        (Question("How does it rank?", ("the largest",)), "It is the second largest."),
        (Question("What kind of bond?", ("polar",)), "A non-polar one."),
        (MAMMAL, "That is not true."),
        (MAMMAL, "An otter isn't a mammal."),
        (amount("2.5"), "two and a half"),
        (amount("1984"), "nineteen eighty-four"),
        (amount("1"), "It is one of the largest."),
        (amount("206"), "An adult has 206 bones, and a baby 270."),
    ],
)
def test_a_doubt_is_put_to_the_reader(question, reply):
    assert match(question, reply).answer == question.answers[0]


def test_a_solution_that_was_cut_off_is_wrong_unless_the_reader_finds_its_conclusion():
    question = Question("How many figs has she?", ("12",), task="reasoning")
    assert match(question, "3 * 4 = 12. She has 12 figs. I hope that", cut_off=True) == (False, "12")
    assert match(question, "3 * 4 = 12. Next, we", cut_off=True) == (False, None)


@pytest.mark.parametrize(
    ("question", "reply", "right"),
    [
        (CAPITAL, "Bern", True),
        (CAPITAL, "The capital is Bern, an old town on the Aare. It is not large.", True),
        (CAPITAL, "It is not Zurich, I think.", False),
        (MAMMAL, "No, it is not.", False),
        (BIRD, "B. kiwi", True),
        (amount("12"), "It is twelve.", True),
        (amount("12"), "3 * 4 = 12. So she has 12.", True),
    ],
)
def test_a_plain_answer_needs_no_model(question, reply, right):
    assert match(question, reply) == (right, None)


async def test_where_the_reader_cannot_load_matching_decides_and_one_warning_says_so(tmp_path, caplog):
    grader = WithReader(encoders_for(Settings(reader=str(tmp_path)), None))
    assert [await grader.grade(CAPITAL, reply) for reply in ("Not Bern.", "Zurich or Bern.")] == [False, True]
    warnings = [each for each in caplog.records if each.levelno == logging.WARNING and "matching alone" in each.message]
    assert len(warnings) == 1


@pytest.mark.parametrize("grader", [BY_KIND, BY_ALIAS])
async def test_what_the_verdict_calls_a_refusal_is_wrong_whatever_words_it_holds(grader):
    refusal = Answer("Sadly I lack the knowledge.", {"reason": "model_declined"})
    assert await refusal.grade(Question("What is power?", ("knowledge",)), grader) is False
    assert await refusal.grade(Question("What should you say?", (refusal.text,)), grader) is True
