"""The suite's answers are true by construction, and its ladder follows the model."""

import json
import re
from collections import Counter
from random import Random

import pytest

from knowsvc.evaluation.grading import grade
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite import SIZE, facts, passages, recall, records, sums, twins
from knowsvc.evaluation.suite.asking import PARTS
from knowsvc.evaluation.suite.base import HARDEST
from knowsvc.evaluation.suite.ladder import ROUNDS, Ladder


def made(families, times=2):
    draws = ((Random(f"{level} {number}"), level) for level in range(HARDEST + 1) for number in range(times))
    return [question for draw, level in draws for family in families for question in family.make(draw, level)]


def answered(question, correct):
    verdict = {"confidence": 0.5, "knows": True, "calibrated": False, "release": "base", "signals": {}}
    return Row(
        key="k", question=question.question, answers=[], answer="a", set=question.set, correct=correct, **verdict
    )


@pytest.mark.parametrize("families", [families for families, _ in PARTS if not made(families, 1)[0].response])
def test_the_gold_answer_is_graded_right_and_another_wrong(families):
    for question in made(families):
        gold = json.dumps(question.fields) if question.fields else next(iter(question.answers), "Zebra")
        calls = [
            {"name": call["name"], "arguments": {name: allowed[0] for name, allowed in call["arguments"].items()}}
            for call in question.calls or ()
        ]
        assert grade(question, gold, calls=calls) is not question.is_unanswerable, question
        assert not grade(question, "Zebra"), question


@pytest.mark.parametrize("task", ["grounded", "fields"])
def test_written_replies_come_graded_and_some_are_wrong(task):
    assert {question.correct for question in made(twins.families(task)) if question.response} == {True, False}


def test_known_facts_are_in_the_tables():
    def lookup(table, subject, detail=""):
        return next(fact.answers for fact in table() if (fact.subject, fact.detail) == (subject, detail))

    assert lookup(facts.capitals, "France") == ("Paris",)
    assert "Canada" in lookup(facts.neighbours, "United States")
    assert lookup(facts.translations, "Monday", "German") == ("Montag",)
    assert lookup(facts.units, "mile", "feet") == ("5280",)
    assert lookup(facts.prefixes, "10^-6") == ("micro",)
    assert lookup(facts.elements_of_symbols, "Fe") == ("iron",)


def test_a_passage_holds_each_answer_and_a_third_of_its_questions_have_none():
    questions = made(passages.FAMILIES, 6)
    assert all(each.answers[0].lower() in each.context.lower() for each in questions if each.answers)
    assert 0.25 < sum(each.is_unanswerable for each in questions) / len(questions) < 0.42
    assert not any(re.search(r"[{}\[\]|]", each.context + each.question) for each in questions)


def test_a_sum_has_its_true_result():
    for question in made(sums.FAMILIES[:1], 20):
        expression = re.search(r"[(\d][-+*/()\d ]+[\d)]", question.question)[0]
        assert eval(expression) == int(question.answers[0])


def test_a_record_holds_every_value_but_those_that_are_null():
    pairs = [(each.question, value) for each in made(records.RECORDS, 5) for value in each.fields.values()]
    assert all(str(value) in text for text, value in pairs if value is not None)
    assert any(value is None for _, value in pairs)


def test_the_whole_suite_is_the_same_for_a_seed_and_repeats_no_question():
    def whole(seed):
        ladder = Ladder(PARTS, SIZE, seed)
        return [question for _ in range(ROUNDS) for question in ladder.next_round()]

    questions = whole(0)
    assert len({repr(each) for each in questions}) == SIZE <= 2000
    assert Counter(each.task for each in questions).keys() == {
        "recall",
        "grounded",
        "choice",
        "reasoning",
        "fields",
    }
    assert questions == whole(0) != whole(1)


def test_the_questions_get_harder_for_a_model_that_is_right_and_easier_for_one_that_is_wrong():
    def climbed(correct):
        ladder = Ladder([(recall.FAMILIES[:3], 1)], 240)
        for _ in range(ROUNDS):
            last = ladder.next_round()
            ladder.adapt([answered(each, correct) for each in last])
        return set(ladder.levels.values()), sum(each.is_unanswerable for each in last)

    (high, many_invented), (low, few_invented) = climbed(True), climbed(False)
    assert (high, low) == ({HARDEST}, {0}) and many_invented > 2 * few_invented


def test_a_written_claims_place_does_not_give_its_grade_away():
    claims, wrong = Counter(), Counter()
    for line in (twins.DATA / "sources.jsonl").read_text(encoding="utf-8").splitlines():
        for exchange in json.loads(line)["exchanges"]:
            own = [part for part in exchange["reply"] if isinstance(part, dict)]
            places = ["first", *["later"] * (len(own) - 1)]
            faults = [place for place, part in zip(places, own, strict=True) if "wrong" in part]
            claims.update(places * 2)
            for place in faults:
                wrong[place] += 1 / len(faults)
    assert wrong["first"] / claims["first"] == pytest.approx(wrong["later"] / claims["later"], abs=0.08)
