from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.evaluation.grading import grade
from knowsvc.evaluation.questions import Question


def graded(gold, reply, question="How much is it?", *, cut_off=False, **row):
    return grade(Question(question, (gold,), **row), reply, cut_off=cut_off)


@pytest.mark.parametrize(
    ("gold", "reply"),
    [
        ("18", "That comes to €18.00."),
        ("$7.20", "7.2 dollars"),
        ("45000", "About 45,000, all told."),
        ("45000", "45\u202f000"),
        ("45000", "45k"),
        ("150000", "1,50,000"),
        ("1234.5", "1.234,50"),
        ("1234567", "1'234'567"),
        ("2.5", "Son 2,5."),
        ("0.75", ".75"),
        ("3/4", "¾"),
        ("1.5", "1 1/2"),
        ("1/3", "0.333"),
        ("3.14", "3.14159"),
        ("-4", "−4"),
        ("-4", "minus four"),
        ("-20", "It is -$20."),
        ("-20", "It is $-20."),
        ("121", "One hundred and twenty-one."),
        ("eight", "There are 8."),
        ("24", "two dozen"),
        ("2500000", "2.5 million"),
        ("300000000", "3 × 10^8 m/s"),
        ("40%", "0.4"),
        ("0.4", "40 percent"),
        ("40", "40%"),
        ("3 km", "3,000 metres"),
        ("3 km", "3km"),
        ("two kidneys", "We have 2."),
        ("3", "First 9 apples are shared, so each gets 3."),
        ("8848", "It is 8,848 m (29,029 ft) high."),
        ("46", "４６"),
        ("5", "As of June 3, 2019, there were 5."),
        ("9", "There are 9. Another 2 were lost."),
        ("8", "\\boxed{2^{3}}"),
        ("1200", "\\boxed{1{,}200 \\text{ cm}^2}"),
        ("0.5", "$\\boxed{\\dfrac{1}{2}}$"),
        ("30", "\\boxed{x = 30^\\circ}"),
    ],
)
def test_a_number_counts_however_it_is_written(gold, reply):
    assert graded(gold, reply) is True


@pytest.mark.parametrize(
    ("gold", "reply"),
    [
        ("75", "It is .75"),
        ("4", "It is -4."),
        ("-4", "4"),
        ("2", "2/3"),
        ("7", "7 billion"),
        ("500", "2 500"),
        ("20", "twenty-one"),
        ("3", "3.4"),
        ("3 km", "3 miles"),
        ("$5", "5 euros"),
        ("44 BC", "44 AD"),
        ("6", "It is not 6."),
        ("6", "6 or 7"),
        ("7", "6 or 7"),
        ("9", "First 9 apples are shared, so each gets 3."),
        ("6", "From 6 to 9."),
        ("1990", "In the 1990s."),
        ("2", "There are 9. Another 2 were lost."),
        ("2", "These:\n1. red\n2. blue\n3. green"),
        ("0", "1/0"),
        ("5", "9" * 5000),
    ],
)
def test_another_number_does_not(gold, reply):
    assert graded(gold, reply) is False


def test_the_question_and_its_language_settle_a_reading():
    assert graded("4", "4 million", "How many million live there?")
    assert graded("21", "On June 21.", "On which day of June is it?")
    assert graded("1200", "Son 1.200.", language="es")
    assert graded("8", "Hay ocho.", language="es")
    assert not graded("4", "The 4 seasons have 12 months.", "How many quarters do the 4 seasons have?")
    assert graded("7", "7 times 1 is 7.", "What is 7 times 1?")
    assert not graded("one direction", "Only 1 band did.", "Which band sang it?")


@pytest.mark.parametrize(("gold", "right"), [("17", True), ("12", False), ("5", False)])
def test_only_a_worked_solutions_final_answer_counts(gold, right):
    assert graded(gold, "Three boxes hold 3 * 4 = 12 figs. With 5 more, 12 + 5 = 17.\nSo Ana has 17 figs.") is right


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("3 * 4 = 12", False),
        ("3 * 4 = 12.\nNext, we", False),
        ("So we start from 12. Then", False),
        ("The answer is 12", False),
        ("3 * 4 = \\boxed{12}. Now take 7 and", True),
    ],
)
def test_a_solution_that_is_cut_off_before_its_answer_is_wrong(reply, right):
    assert graded("12", reply, task="reasoning", cut_off=True) is right


@pytest.mark.parametrize(
    ("gold", "reply", "right"),
    [
        ("\\frac{\\sqrt{2}}{2}", "So we get $\\boxed{\\frac{1}{\\sqrt{2}}}$.", True),
        ("x^2 - 1", "It factors as $(x-1)(x+1)$.", True),
        ("2x + 1", "The answer is 1 + 2x.", True),
        ("2\\pi", "\\boxed{\\pi}", False),
    ],
)
def test_formulas_are_compared_by_meaning(gold, reply, right):
    assert graded(gold, reply, task="reasoning") is right


def test_a_formula_is_graded_in_any_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(graded, "2\\sqrt{3}", "\\boxed{\\sqrt{12}}").result() is True


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(-(10**9), 10**9), st.integers(-2, 2), st.sampled_from(["{}", "{:,}", "{:,.2f}", "\\boxed{{{}}}"]))
def test_a_number_equals_only_itself(number, error, form):
    assert graded(str(number), f"It is {form.format(number + error)}.") is (error == 0)
