import json

import pytest

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question

CHAT = ({"role": "system", "content": "Be brief."}, {"role": "user", "content": "2+2?"})


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ("Paris | Lutetia|Paris", ("Paris", "Lutetia")),
        ('["a|b", 1989, 3.10]', ("a|b", "1989", "3.10")),
        ("['Paris', \"l'Île\"]", ("Paris", "l'Île")),
        ("New\xa0York", ("New York",)),
        ("None", ("None",)),
        ("[]", ()),
    ],
)
def test_answers_in_a_cell(load, cell, answers):
    assert load(f"question\tanswers\nQ?\t{cell}")[0].answers == answers


def test_every_field(load):
    assert load("question,answer,context,set,language,answerable\nQ?,,Text.,geo,zh_CN,no") == [
        Question("Q?", (), context="Text.", set="geo", language="zh", task="grounded")
    ]


@pytest.mark.parametrize(("cell", "correct"), [("TRUE", True), ("Yes", True), ("1.0", True), ("n", False)])
def test_a_graded_row_keeps_its_reply_as_it_stands(load, cell, correct):
    assert load(f'messages\tresponse\tcorrect\n{json.dumps(CHAT)}\t" 4\n"\t{cell}') == [
        Question("2+2?", messages=CHAT, response=" 4\n", correct=correct)
    ]


def test_a_question_in_parts_is_its_text(load):
    parts = [{"type": "text", "text": "What is"}, {"type": "image_url"}, {"type": "text", "text": "this?"}]
    row = {"messages": [{"role": "user", "content": parts}], "answer": "A"}
    assert load(json.dumps(row))[0].question == "What is\nthis?"


def test_a_flag_takes_a_column_from_its_usual_field(load):
    content = "Prompt Text,answers,answer,ok,topic\nQ?,A,B,no,geo"
    assert load(content, question="prompt_text", response="answer", correct="OK", set="topic") == [
        Question("Q?", ("A",), set="geo", response="B", correct=False)
    ]


def test_a_mistyped_flag_is_noticed(load):
    with pytest.raises(DataError, match="--set-column names 'topik'"):
        load("question,answer,topic\nQ?,A,geo", set="topik")


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("question;answer", "Q?;", r"the answer is blank.*write \[\] or set 'answerable' to false"),
        ("question;answer", ";A", "the question is blank"),
        ("question;answer", 'Q?;[""]', "'answer' lists only blank answers"),
        ("question;answer", "Q?;a || b", r"'answer' has a \| with nothing on one side"),
        ("question;answer", "Q?;[Paris, Lyon]", "'answer' is not a valid JSON list"),
        ("question;answer", "Q?;['Paris' 'Lyon']", "'answer' is not a valid JSON list"),
        ("question;answer;answerable", "Q?;A;false", "'answerable' is false, but the row has an answer"),
        ("question;answer;answerable", "Q?;[];true", "'answerable' is true, but"),
        ("question;response;correct", "Q?;A;maybe", "'correct' must be true or false.*'maybe'"),
        ("question;response;correct", "Q?;A;", "'correct' is blank"),
        ("question;answer;correct", "Q?;A;true", "the row is graded but.*--response-column"),
        ("messages;answer", '["hello"];A', "'messages' must be a list of objects"),
        ("messages;answer", f"{json.dumps(CHAT[:1])};A", "'messages' has no last user message"),
        ("messages;answer", f"{json.dumps([*CHAT, {'role': 'assistant'}])};A", "'messages' ends with"),
    ],
)
def test_an_unclear_row_is_refused(load, header, row, message):
    with pytest.raises(DataError, match=f"^faq.csv, line 3: {message}"):
        load(f"{header}\n\n{row}")
