import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.evaluation.grading import grade
from knowsvc.evaluation.questions import Question
from tests.support.growth import is_linear

LISTED = "Which bird cannot fly?\nA. swift\nB. kiwi\nC. heron"


@pytest.mark.parametrize(
    "question",
    [
        Question("Which bird cannot fly?", ("kiwi",), choices=("swift", "kiwi", "heron")),
        Question(LISTED, ("B",)),
        Question(LISTED, ("(b)",)),
        Question(LISTED, ("Kiwi",)),
        Question("Which bird cannot fly? (a) swift (b) kiwi (c) heron", ("b",)),
        Question("Which bird cannot fly?\n1) swift\n2) kiwi\n3) heron", ("2",), task="choice"),
    ],
)
def test_options_are_graded_by_the_one_that_is_chosen(question):
    assert all(grade(question, reply) for reply in ("B", "2.", "The kiwi."))
    assert all(
        grade(question, reply) is False for reply in ("A. Unlike the kiwi.", "It is C, not B.", "Not B.", "A bird.")
    )


def test_an_options_initials_are_no_labels():
    question = Question("Who wrote it?\nA. B. Traven\nB. C. S. Lewis\nC. Woolf", ("B",))
    assert grade(question, "C. S. Lewis")
    assert not grade(question, "C. Woolf")


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        ("Yes, and no one disputes it.", True),
        ("**No** - it is false to say so.", False),
        ("True.", True),
        ("The answer is yes.", True),
        ("Sí, claro.", True),
        ("不是。", False),
        ("The otter is a mammal.", True),
        ("No doubt they swim well.", None),
        ("Yes and no.", None),
        ("Yes or no?", None),
    ],
)
@pytest.mark.parametrize(("gold", "yes"), [("yes", True), ("False", False)])
def test_yes_and_no(reply, says, gold, yes):
    assert grade(Question("Is the otter a mammal?", (gold,)), reply) is (None if says is None else says == yes)


@pytest.mark.parametrize(
    ("gold", "reply", "right"),
    [
        ("14 March 1879", "On March 14th, 1879.", True),
        ("1879-03-14", "the fourteenth of March 1879", True),
        ("March 14, 1879", "14/03/1879", True),
        ("March 14, 1879", "El 14 de marzo de 1879.", True),
        ("March 14, 1879", "1879年3月14日", True),
        ("March 14", "On 14 Mar. each year.", True),
        ("March 1879", "On March 14, 1879.", True),
        ("1879", "On 14 March 1879.", True),
        ("March 14, 1879", "In 1879.", True),
        ("March 14, 1879", "March 15, 1879", False),
        ("March 14, 1879", "March 14, 1897", False),
        ("March 14, 1879", "Not on March 14, 1879.", False),
        ("March 14, 1879", "On May 2, 1878. It closed on March 14, 1879.", False),
        ("March 4, 1879", "03/04/1879", None),
    ],
)
def test_dates(gold, reply, right):
    assert grade(Question("When did it open?", (gold,)), reply) is right


def test_a_year_does_not_answer_for_a_day():
    assert grade(Question("On what date did it open?", ("March 14, 1879",)), "In 1879.") is False


def test_rows_without_a_gold_answer():
    assert grade(Question("Who rules Atlantis?"), "Nobody does.") is False
    assert grade(Question("Thanks!", task="chat"), "You are welcome.") is None
    assert grade(Question("Who?", response="Ada.", needs_judge=True), "Ada.") is None


GOLDS = ["Lake Orta", "12 km", "yes", "3 May 2001", "%", "서울"]
PIECES = st.sampled_from(
    ["1", "/", "0", ".", ",", " ", "-", "half", "dozen", " and a ", "e9", "not ", "May", "\n", "A"]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(*[st.text(max_size=20) | st.lists(PIECES, max_size=8).map("".join)] * 2)
def test_any_text_gets_a_grade(gold, reply):
    for answer in (gold, *GOLDS):
        assert grade(Question(gold, (answer,)), reply) in (True, False, None)


@pytest.mark.parametrize("piece", ["Orta ", "not Lake Orta. ", "1 or ", "3 May ", " ", "no, "])
def test_a_long_reply_is_graded_quickly(piece):
    assert is_linear(lambda size: [grade(Question("Where?", (gold,)), piece * size + "x") for gold in GOLDS], 2000)
