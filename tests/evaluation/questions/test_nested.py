"""Exports that keep a row's parts inside objects, or as assertions."""

import csv
import io
import json

import pytest

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question
from tests.support.chat import user

ASKED = "Where is the Alhambra?"
SAID = {"role": "assistant", "content": "Granada"}


def as_csv(row):
    out = io.StringIO()
    cells = [value if isinstance(value, str) else json.dumps(value) for value in row.values()]
    csv.writer(out).writerows([list(row), cells])
    return out.getvalue()


@pytest.fixture(params=[json.dumps, as_csv])
def read(request, load):
    return lambda row, **columns: load(request.param(row), "rows.txt", **columns)[0]


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"inputs": {"question": ASKED}, "outputs": {"answer": "Granada"}}, {}),
        ({"inputs": {"q": ASKED}, "outputs": {"city": "Granada"}}, {}),
        ({"input": {"query": ASKED, "user": 7}, "expected_output": {"answer": "Granada", "by": "me"}}, {}),
        ({"input": ASKED, "output": SAID}, {}),
        (
            {"input": {"a": ASKED, "b": ""}, "gold": {"a": [1, "Granada"]}},
            {"question": "input.a", "answer": "gold.a.1"},
        ),
        ({"id": 1, "row": {"q": ASKED, "a": "Granada"}}, {"question": "row.q", "answer": "row.a"}),
        ({"question": ASKED, "__expected": "icontains: Granada"}, {}),
        ({"query": ASKED, "__expected": "Granada"}, {}),
    ],
    ids=str,
)
def test_the_question_and_the_gold_are_found_inside(read, row, columns):
    assert read(row, **columns) == Question(ASKED, ("Granada",))


@pytest.mark.parametrize("columns", [{}, {"response": "output"}, {"response": "output.content"}])
def test_a_reply_may_be_a_message(read, columns):
    row = read({"input": user(ASKED), "output": SAID, "correct": True}, **columns)
    assert (row.question, row.response, row.correct) == (ASKED, "Granada", True)


def test_json_that_is_the_reply_or_the_gold_stays_whole(read):
    reply = read({"request": {"messages": user(ASKED)}, "response": '{"answer": "Granada"}', "correct": True})
    asked = {"question": ASKED, "response_format": {"type": "json_object"}}
    assert reply.response == '{"answer": "Granada"}'
    assert read({"inputs": asked, "outputs": {"answer": "Granada"}}).fields == {"answer": "Granada"}


def test_an_assertion_may_list_answers(read):
    assert read({"question": ASKED, "__expected": "contains-any: Granada, Spain"}).answers == ("Granada", "Spain")


@pytest.mark.parametrize(
    ("row", "columns", "message"),
    [
        ({"inputs": {"question": ASKED}, "outputs": {"a": "x", "b": "y"}}, {}, "'outputs' must be text.*COLUMN.a"),
        ({"inputs": {"q": ASKED}, "answer": "x"}, {"question": "inputs.z"}, "blank .'inputs.z'"),
        ({"question": ASKED, "__expected": "llm-rubric: names a city"}, {}, "assertion that names no answer"),
        ({"question": ASKED, "__expected": "not-contains: Seville"}, {}, "assertion that names no answer"),
        ({"question": ASKED, "__expected": "is-json"}, {}, "assertion that names no answer"),
    ],
)
def test_what_names_no_one_answer_is_refused(read, row, columns, message):
    with pytest.raises(DataError, match=message):
        read(row, **columns)
