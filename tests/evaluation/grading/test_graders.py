from types import SimpleNamespace

import pytest

from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.calibrating.candidate import calibrate
from knowsvc.evaluation.grading.graders import BY_ALIAS, BY_KIND, EXACTLY, Judge
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.report import compare, summarise
from tests.support.rows import MODEL, simulated_rows


def judge(ruling, prompts):
    async def complete(request):
        prompts.append(request["messages"][0]["content"])
        if isinstance(ruling, Exception):
            raise ruling
        return {"choices": [{"message": {"content": ruling}}]}

    return Judge("judge", SimpleNamespace(complete=complete), {})


async def test_the_plain_matchers_read_no_meaning():
    question, graders = Question("Where?", ("Bern",)), (BY_KIND, BY_ALIAS, EXACTLY)
    assert [await each.grade(question, "Not Bern.") for each in graders] == [False, True, False]
    assert [await each.grade(Question("Where?", fields={"n": 1}), '{"n": 1}') for each in graders] == [True] * 3


async def test_without_a_gold_answer_a_judge_sees_the_conversation_and_the_passages():
    turns = [("user", "I have the blue plan."), ("assistant", "Noted."), ("user", "What is its fee?")]
    messages = tuple({"role": role, "content": text} for role, text in turns)
    logged = Question("What is its fee?", messages=messages, context="Blue costs $4.", needs_judge=True)
    assert await judge("Yes", prompts := []).grade(logged, "It is $4.") is True
    assert all(text in prompts[0] for text in ("blue plan", "Noted.", "Blue costs $4.", "its fee?", "It is $4."))


async def test_an_unanswerable_row_is_wrong_without_asking_the_judge():
    assert await judge("Yes", prompts := []).grade(Question("Who rules Atlantis?"), "Atlas.") is False
    assert not prompts


async def test_a_judge_sees_the_options():
    await judge("Yes", prompts := []).grade(Question("Which?", ("tin",), choices=("iron", "tin")), "B")
    assert "B. tin" in prompts[0]


async def test_a_row_too_long_for_the_judge_is_ungraded_but_a_judge_that_is_down_stops_the_run():
    question = Question("Where?", ("Bern",))
    assert await judge(KnowsvcError("Too long", code="context_length_exceeded"), []).grade(question, "Bern") is None
    with pytest.raises(KnowsvcError, match="Down"):
        await judge(KnowsvcError("Down"), []).grade(question, "Bern")


def test_ungraded_rows_change_no_figure_fit_or_bound():
    rows = simulated_rows(300)
    graded, mixed = rows[:250], rows[:250] + [row.model_copy(update={"correct": None}) for row in rows[250:]]
    expected = summarise(graded, {})
    counted = {"recall": expected.tasks["recall"].model_copy(update={"rows": 300, "ungraded": 50})}
    assert summarise(mixed, {}) == expected.model_copy(update={"ungraded": 50, "tasks": counted})
    assert calibrate(mixed, MODEL, None).calibration == calibrate(graded, MODEL, None).calibration
    assert compare(mixed, rows).difference.n == 250
