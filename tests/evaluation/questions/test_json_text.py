import json

import pytest

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question

ROWS = [{"Question": "Year?", "answer": 1989, "id": 1}, {"question": "One\u2028line?", "answers": []}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.mark.parametrize("name", ["faq.jsonl", "faq.json", "faq.txt"])
@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\r\n\r\n".join(LINES).encode("utf-16"),
        "".join(f"\ufeff{line}\n" for line in LINES),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"version": 1, "questions": ROWS}),
    ],
    ids=["lines", "windows", "pasted", "pretty", "array", "wrapped"],
)
def test_every_shape_reads_the_same(load, content, name):
    assert load(content, name) == [Question("Year?", ("1989",)), Question("One\u2028line?", ())]


@pytest.mark.parametrize(
    ("fields", "answers"),
    [
        ('"answer": 3.10', ("3.10",)),
        ('"answer": 0', ("0",)),
        ('"answer": false', ("false",)),
        ('"answer": "[a] | b"', ("[a] | b",)),
        ('"answers": "a|b"', ("a", "b")),
        ('"answer": NaN, "answerable": false', ()),
    ],
)
def test_answers_keep_their_spelling(load, fields, answers):
    assert load(f'{{"question": "Q?", {fields}}}')[0].answers == answers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'{LINES[0]}\n\n{{"question": "Q?"\n', "line 3: not valid JSON"),
        (f"[\n{LINES[0]},\n{LINES[1]}", "line 3: the array never closes"),
        (f'[\n{LINES[0]},\n"Q?"]', "line 3: a row must be an object"),
        (f'{LINES[0]}\n{{"question": "Q?"}}', "line 2: no 'answer' column"),
        ('{"data": [{"question": "Q?", "answer": null}]}', "item 1: the answer is blank"),
        ('{"question": "Q?", "answer": "A", "answer": "B"}', "line 1: the key 'answer' has two"),
        ('{"question": "Q?", "answer": {"text": "A"}}', "line 1: 'answer' must be text, not an object.*COLUMN.text"),
        (f"{LINES[0]}\n// a comment", "line 2: not valid JSON"),
    ],
)
def test_bad_json_is_refused_with_its_place(load, content, message):
    with pytest.raises(DataError, match=f"^faq.json, {message}"):
        load(content, "faq.json")
