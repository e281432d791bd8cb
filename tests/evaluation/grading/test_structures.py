import json

import pytest

from knowsvc.evaluation.grading import grade, grade_arguments, grade_fields
from knowsvc.evaluation.questions import Question

ORDER = {"town": "São Paulo", "zip": "01310", "day": "2031-05-17", "items": [{"n": 2}], "tags": ["a", "b"], "x/y": None}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"town": "sao paulo."},
        {"day": "May 17, 2031"},
        {"items": [{"n": "two"}]},
        {"items": [{"n": 2.0, "note": ""}]},
        {"tags": ["b", "a"]},
        {"x/y": ""},
    ],
)
def test_fields_are_compared_by_value(change):
    assert grade(Question("?", fields=ORDER), f"Here it is:\n```json\n{json.dumps(ORDER | change)}\n```") is True


@pytest.mark.parametrize(
    ("change", "wrong"),
    [
        ({"town": "São Paulo state"}, ["/town"]),
        ({"town": None}, ["/town"]),
        ({"zip": 1310}, ["/zip"]),
        ({"items": [{"n": -2}]}, ["/items/0/n"]),
        ({"items": [{"n": 2}, {"n": 2}]}, ["/items/1/n"]),
        ({"tags": ["b", "b"]}, ["/tags/1"]),
        ({"x/y": 0, "more": "z"}, ["/x~1y", "/more"]),
    ],
)
def test_each_wrong_field_is_named(change, wrong):
    reply = json.dumps(ORDER | change)
    assert [path for path, right in grade_fields(ORDER, reply).items() if not right] == wrong
    assert grade(Question("?", fields=ORDER), reply) is False


@pytest.mark.parametrize("reply", ["", "São Paulo", '{"town": "São', "[" * 100_000, "[1]", "null"])
def test_a_reply_that_is_no_object_is_wrong(reply):
    assert grade(Question("?", fields=ORDER), reply) is False


BOOK = {
    "name": "book",
    "arguments": {"city": ["Oslo", "Oslo, Norway"], "beds": ["", 1], "room": ["", {"floor": [2, 3]}]},
}
PLOT = {"name": "plot", "arguments": {"f": ["3x + 2"], "span": [[0, 5]]}}


def call(name, **arguments):
    return {"id": "1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


@pytest.mark.parametrize(
    ("gold", "calls", "right"),
    [
        ([BOOK], [call("book", city="oslo")], True),
        ([BOOK], [call("book", city="Oslo,Norway", beds=1, room={"floor": 3})], True),
        ([BOOK], [{"name": "book", "arguments": {"city": "Oslo"}}], True),
        ([BOOK, PLOT], [call("plot", f="3x+2", span=[0.0, 5]), call("book", city="Oslo")], True),
        ([], [], True),
        ([], [call("book", city="Oslo")], False),
        ([BOOK], [], False),
        ([BOOK], [call("book")], False),
        ([BOOK], [call("cancel", city="Oslo")], False),
        ([BOOK], [call("book", city="Oslo", beds=2)], False),
        ([BOOK], [call("book", city="Oslo", beds=True)], False),
        ([BOOK], [call("book", city="Oslo", pets=1)], False),
        ([BOOK], [call("book", city="Oslo")] * 2, False),
        ([BOOK, PLOT], [call("book", city="Oslo")] * 2, False),
        ([PLOT], [call("plot", f="3x-2", span=[0, 5])], False),
        ([PLOT], [call("plot", f="3x+2", span=[5, 0])], False),
        ([BOOK], [{"function": {"name": "book", "arguments": '{"city": "Os'}}], False),
    ],
)
def test_calls(gold, calls, right):
    assert grade(Question("?", calls=tuple(gold)), "", calls=calls) is right


def test_each_argument_has_its_grade():
    grades = grade_arguments([PLOT, BOOK], [call("book", city="Bergen", beds=1)])
    assert [path for path, right in grades.items() if not right] == ["/0/arguments/city"]
    assert grades["/0/name"] and grades["/0/arguments/beds"]
