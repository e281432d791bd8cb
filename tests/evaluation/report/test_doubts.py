import pytest

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.report.doubts import doubts
from knowsvc.evaluation.rows import Row

PLAIN = Question("Where?", ("Ely",))


def graded(question, answer, correct, count=20, **fields):
    verdict = {"confidence": 0.5, "knows": True, "calibrated": True, "release": "base", "signals": {}}
    row = Row(key="k", question=question.question, answers=[], answer=answer, correct=correct, **verdict | fields)
    return [(question, row)] * count


def found(pairs):
    return list(doubts(*zip(*pairs, strict=True)))


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (graded(PLAIN, "Well, the", False, cut_off=True), "cut off"),
        (graded(PLAIN, "", False), "empty"),
        (graded(PLAIN, "I don't know.", False, reason="model_declined"), "declines"),
        (graded(PLAIN, "It is Ely.", False), "--grader"),
        (graded(PLAIN, "Rye", False), "another column"),
        (graded(Question("Where?", ("B",)), "Rye", False, cut_off=True), "'choices' column"),
        (graded(Question("Where?", ("far " * 20,)), "Rye", False), "too long"),
        (graded(Question("Where?", ("Ely",), choices=("Ely", "Rye")), "Somewhere nice", False), "name no option"),
        (graded(Question("Where?", calls=({"name": "f"},)), "Rye", False), "tool calls"),
        (graded(Question("Where?"), "Rye", False), "unanswerable"),
        (graded(Question("Where?", response="Rye", correct=True), "Rye", True), "--correct-column"),
        (graded(Question("Where?", ("Ely",), response="Ely"), "Ely", True), "gold answers themselves"),
        (graded(Question("Where is Ely?", ("Ely",)), "Ely", True), "their own answers"),
        (graded(PLAIN, "Ely", True), "too easy"),
    ],
)
def test_the_likely_cause_is_named(pairs, cause):
    (doubt,) = found(pairs + graded(PLAIN, "Other", not pairs[0][1].correct, count=1))
    assert cause in doubt.cause
    assert (doubt.alike, doubt.rows, doubt.examples) == (20, 21, pairs[:3])


def test_a_mixed_or_tiny_run_raises_no_doubt():
    assert not found(graded(PLAIN, "Ely", True, 3) + graded(PLAIN, "Rye", False, 17) + graded(PLAIN, "?", None, 90))
    assert not found(graded(PLAIN, "Rye", False, 4))


def test_one_misread_set_among_several_is_named():
    sets = graded(PLAIN, "Ely", True, 40, set="easy") + graded(PLAIN, "Rye", False, 40, set="misread")
    assert [doubt.subject for doubt in found(sets + graded(Question("Who?"), "Al", False, 40, set="made up"))] == [
        "the set misread"
    ]
