import csv
import io
import json
import random

import pyarrow
import pytest
from pyarrow import parquet

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question, load_questions

Q, TEXT, OTHER = "Where is the mill?", 'The mill is in "Ashby".', "Nobody's there."
USER = {"role": "user", "content": Q}
SAID = {"role": "assistant", "content": "Ashby"}
TOWNS = ["Ely", "Ashby", "Rye", "Looe"]
PLAIN = Question(Q, ("Ashby",))
CHAT = Question(Q, ("Ashby",), (USER,))
GROUNDED = Question(Q, ("Ashby",), context=TEXT, task="grounded")
LOGGED = Question(Q, ("Ashby",), context=f"{TEXT}\n\n{OTHER}", response="In Ely.", task="grounded")
CHOICE = Question(Q, ("Ashby",), task="choice", choices=tuple(TOWNS))
FIND = {"name": "find", "parameters": {"properties": {"ids": {"type": "array"}, "km": {"default": 0.5}}}}
TOOL = {"type": "function", "function": FIND}


def calling(calls, **fields):
    return Question(Q, task="fields", tools=(TOOL,), calls=calls, **fields)


SHAPES = {
    "gsm8k": (
        {"question": Q, "answer": "It is |6|*7=<<6*7=42>>42.\n#### 1,042"},
        Question(Q, ("1,042",), task="reasoning"),
    ),
    "math": (
        {"problem": Q, "solution": "Not $\\boxed{1}$ but $\\boxed{\\frac{1}{2}}$."},
        Question(Q, ("\\frac{1}{2}",), task="reasoning"),
    ),
    "svamp": (
        {"Body": "Al has 2.", "Question": "How many?", "Equation": "2", "Answer": 2},
        Question("Al has 2. How many?", ("2",), task="reasoning"),
    ),
    "squad": ({"context": TEXT, "question": Q, "answers": {"text": ["Ashby"], "answer_start": [16]}}, GROUNDED),
    "triviaqa": ({"question": Q, "answer": {"value": "Ashby", "aliases": ["Ashby"]}}, PLAIN),
    "boolq": ({"question": Q, "passage": TEXT, "answer": "Ashby"}, GROUNDED),
    "simpleqa": ({"problem": Q, "answer": "Ashby"}, PLAIN),
    "truthfulqa": ({"Question": Q, "Correct Answers": "Ashby; In Ashby;"}, Question(Q, ("Ashby", "In Ashby"))),
    "mmlu": (
        {"question": Q, "subject": "maps", "choices": TOWNS, "answer": 1},
        Question(Q, ("Ashby",), set="maps", task="choice", choices=tuple(TOWNS)),
    ),
    "arc": ({"question": Q, "choices": {"text": TOWNS, "label": list("1234")}, "answerKey": "2"}, CHOICE),
    "hellaswag": ({"ctx": Q, "endings": TOWNS, "label": "1"}, CHOICE),
    "option-columns": ({"question": Q, **dict(zip("ABCD", TOWNS, strict=True)), "answer": "(b)"}, CHOICE),
    "options-by-letter": ({"question": Q, "options": dict(zip("ABCD", TOWNS, strict=True)), "answer": "B"}, CHOICE),
    "lettered-options": (
        {"question": Q, "choices": ["A) Ely", "B) Ashby", "C) Rye", "D) Looe"], "answer": "B) Ashby"},
        CHOICE,
    ),
    "old-ragas": ({"question": Q, "answer": "In Ely.", "contexts": [TEXT, OTHER], "ground_truths": ["Ashby"]}, LOGGED),
    "ragas": (
        {"user_input": Q, "response": "In Ely.", "retrieved_contexts": [TEXT, OTHER], "reference": "Ashby"},
        LOGGED,
    ),
    "deepeval": (
        {"input": Q, "actual_output": "In Ely.", "retrieval_context": [TEXT, OTHER], "expected_output": "Ashby"},
        LOGGED,
    ),
    "openai-evals": ({"input": [USER], "ideal": ["Ashby"]}, CHAT),
    "completions": ({"prompt": Q, "completion": " a | b"}, Question(Q, ("a | b",))),
    "fine-tuning": ({"messages": [USER, SAID]}, CHAT),
    "sharegpt": ({"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": "Ashby"}]}, CHAT),
    "alpaca": ({"instruction": Q, "input": "Be brief.", "output": "A"}, Question(f"{Q}\n\nBe brief.", ("A",))),
    "requests": ({"text": "Hi", "category": "greeting", "intent": "x"}, Question("Hi", set="greeting", task="chat")),
    "allowed-values": (
        {"question": Q, "tools": [TOOL], "calls": [{"name": "find", "arguments": {"km": [1.5, 2.5]}}]},
        calling(({"name": "find", "arguments": {"km": [1.5, 2.5]}},)),
    ),
    "a-plain-call": (
        {"question": Q, "tools": [FIND], "calls": [{"name": "find", "arguments": {"ids": [1, 2]}}]},
        calling(({"name": "find", "arguments": {"ids": [[1, 2]]}},)),
    ),
    "no-call": ({"question": Q, "tools": [TOOL], "calls": []}, calling(())),
    "a-call-in-a-chat": (
        {
            "tools": [TOOL],
            "messages": [
                USER,
                {"role": "assistant", "tool_calls": [{"function": {"name": "find", "arguments": '{"km": 1.5}'}}]},
            ],
        },
        calling(({"name": "find", "arguments": {"km": [1.5]}},), messages=(USER,)),
    ),
    "fields": (
        {"question": Q, "fields": {"km": 1.5}, "response_format": {"type": "json_object"}},
        Question(Q, task="fields", fields={"km": 1.5}, response_format={"type": "json_object"}),
    ),
    "a-named-task": (
        {"question": Q, "answer": "Ashby", "task": "Reasoning"},
        Question(Q, ("Ashby",), task="reasoning"),
    ),
    "unrelated-columns": (
        {"question": Q, "answer": "Ashby", "text": "t", "label": "l", "task": "quiz", "tools": "map", "input": "i"},
        PLAIN,
    ),
}


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def table(rows, write=repr, separator=","):
    out = io.StringIO()
    cells = ([write(value) if isinstance(value, list | dict) else value for value in row.values()] for row in rows)
    csv.writer(out, delimiter=separator).writerows([rows[0], *cells])
    return out.getvalue()


def parquet_file(rows):
    out = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(rows), out)
    return out.getvalue()


SAVERS = {
    "jsonl": lambda rows: lines(*rows),
    "pandas": table,
    "spreadsheet": lambda rows: f"Export\r\n\r\n{table(rows, json.dumps, ';')}".encode("utf-8-sig"),
    "parquet": parquet_file,
}


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_common_shape_needs_no_flags_however_it_is_saved(load, shape, saver):
    row, question = SHAPES[shape]
    assert load(SAVERS[saver]([row, row]), "rows.txt") == [question, question]


def test_lists_as_numpy_prints_them(load):
    answers = "{'text': array(['Ashby'], dtype=object), 'answer_start': array([16], dtype=int32)}"
    assert load(table([{"context": TEXT, "question": Q, "answers": answers}])) == [GROUNDED]
    assert load(table([{"question": Q, "choices": "['Ely' 'Ashby'\n \"Rye\" 'Looe']", "answer": "B"}])) == [CHOICE]


@pytest.mark.parametrize("context", ["[1] The mill is old.", "[1]", '[{"mill": "Ashby"}]'])
def test_a_passage_that_only_looks_like_a_list_of_passages_stays_as_it_is(load, context):
    assert load(table([{"question": Q, "context": context, "answer": "A"}]))[0].context == context


def test_rows_are_found_inside_squads_nesting_and_other_wrappers(load):
    qas = [
        {"question": Q, "answers": [{"text": "Ashby", "answer_start": 16}], "is_impossible": False},
        {"question": Q, "answers": [], "plausible_answers": [{"text": "mill"}], "is_impossible": True},
    ]
    squad = {"version": "2", "data": [{"title": "Mills", "paragraphs": [{"context": TEXT, "qas": qas}]}]}
    assert load(lines(squad)) == [GROUNDED, Question(Q, context=TEXT, task="grounded")]
    assert load(lines({"conversations": [{"messages": [USER, SAID]}]})) == [CHAT]
    assert load(lines({"item": {"input": Q, "ideal": "Ashby"}})) == [PLAIN]


def test_a_chats_last_turn_is_a_logged_reply_where_something_else_can_grade_it(load):
    chat = {"messages": [USER, SAID]}
    assert load(lines(chat | {"answer": "Ely"}, chat | {"correct": False}, chat)) == [
        Question(Q, ("Ely",), (USER,), response="Ashby"),
        Question(Q, (), (USER,), response="Ashby", correct=False),
        CHAT,
    ]
    assert load_questions("faq.csv", judged=True)[2] == Question(Q, (), (USER,), response="Ashby", needs_judge=True)


def test_a_logged_reply_never_stands_in_for_a_missing_gold_answer(load):
    row = {"question": Q, "answer": "In Ely.", "contexts": [TEXT]}
    with pytest.raises(DataError, match="line 2: the row has no 'ground_truth'"):
        load(lines(row | {"ground_truth": "Ashby"}, row))


def test_text_pasted_or_typed_by_hand_reads_the_same(load):
    row, question = SHAPES["old-ragas"]
    assert load(table([row | {"contexts": repr(row["contexts"]).replace(" ", "\xa0")}])) == [question]
    assert load(lines({"messages": [USER | {"role": " User "}, SAID | {"role": "Assistant"}]})) == [CHAT]


def test_a_reply_with_no_gold_needs_a_judge(load):
    with pytest.raises(DataError, match=r"line 2: the reply has no gold answer.*--judge-url"):
        load("prompt,response\nQ?,A")
    assert load_questions("faq.csv", judged=True) == [Question("Q?", response="A", needs_judge=True)]
    assert load("prompt,response\nQ?,A", answer="response") == [Question("Q?", ("A",))]


@pytest.mark.parametrize(
    ("options", "answer", "meanings"),
    [
        (TOWNS, 1, {"answer_index": "Ashby", "answer_number": "Ely"}),
        (["3", "1", "2"], "2", {"answer_text": "2", "answer_number": "1"}),
        (["O", "B", "A"], "A", {"answer_text": "A", "answer_letter": "O"}),
    ],
)
def test_an_ambiguous_answer_gets_advice_that_works(load, options, answer, meanings):
    with pytest.raises(DataError, match="line 1: it is not clear which option 'answer' names") as error:
        load(lines({"question": Q, "choices": options, "answer": answer}))
    for column, option in meanings.items():
        assert repr(column) in str(error.value)
        assert load(lines({"question": Q, "choices": options, column: answer}))[0].answers == (option,)


@pytest.mark.parametrize("write", [int, lambda n: n + 1, lambda n: f"{n}.0", "ABCD".__getitem__, TOWNS.__getitem__])
@pytest.mark.parametrize("extra", [{}, {"subject": "maps"}])
def test_the_whole_file_shows_how_its_answers_name_an_option(load, write, extra):
    right = random.Random(0).choices(range(4), k=30)
    rows = [{"question": Q, "choices": TOWNS, "answer": write(index), **extra} for index in right]
    assert [question.answers for question in load(table(rows))] == [(TOWNS[index],) for index in right]


def test_a_row_whose_shape_says_nothing_has_the_task_that_the_server_detects(load):
    rows = [("What is 17 * 3?", "51"), ("Which is a town?\nA. Ely\nB. Oak", "A"), ("When was Ely founded?", "673")]
    found = load(lines(*({"question": question, "answer": answer} for question, answer in rows)))
    assert [question.task for question in found] == ["reasoning", "choice", None]
    found = load(lines(*({"question": question, "answer": answer} for question, answer in [*rows[:1] * 9, rows[2]])))
    assert {question.task for question in found} == {"reasoning"}


def test_a_long_system_message_is_left_for_the_server_to_read(load):
    messages = [{"role": "system", "content": "Be kind, and brief. " * 20}, {"role": "user", "content": Q}]
    (found,) = load(lines({"messages": messages, "answer": "Ashby"}))
    assert found.task is None


def test_labels_become_options(load):
    first, _ = load("text,label,topic\nMy card is lost,cards,bank\nBook a flight,air,travel")
    assert (first.answers, first.choices, first.task) == (("cards",), ("air", "cards"), "choice")
    assert first.question.endswith("?\n\nMy card is lost")
    assert load("text,topic\nA,bank\nB,travel", answer="topic")[0].choices == ("bank", "travel")
    with pytest.raises(DataError, match=r"names of .* classes.*--question-column 'text' --answer-column 'label'"):
        load("text,label\nA,0\nB,1")
    assert load("text,label\nA,0\nB,1", question="text", answer="label")[0] == Question("A", ("0",))


def test_a_schema_made_from_the_gold_gives_no_rows_fields_away(load):
    first, second = load(lines({"text": "To Ely", "fields": {"to": "Ely"}}, {"text": "2 km", "fields": {"km": 2}}))
    assert first.response_format == second.response_format
    properties = first.response_format["json_schema"]["schema"]["properties"]
    assert properties == {"km": {"type": "number"}, "to": {"type": "string"}}
    assert first.question.endswith("km, to.\n\nTo Ely")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"question": Q, "choices": TOWNS, "answer": "E"}, "the answer 'E', .* is none of its 4 options"),
        ({"question": Q, "choices": [[1]], "answer": "A"}, "'choices' must be text"),
        ({"question": Q, "tools": [TOOL], "calls": [{"name": "lose"}]}, "'calls' names 'lose', which is not among"),
        ({"question": Q, "tools": [1], "calls": []}, "'tools' must be a list of objects"),
        ({"question": Q, "tools": [FIND | {"parameters": 1}], "calls": []}, "'tools' must be a list of objects"),
        ({"question": Q, "fields": [1]}, "'fields' must be a JSON object"),
        ({"messages": [USER]}, "no 'answer' column"),
        ({"messages": [{"role": "system", "content": ["x"]}, USER, SAID]}, "'messages' has a part"),
        ({"question": Q, "answer": "Ely", "ground_truth": None}, "the answer is blank"),
    ],
)
def test_a_row_that_breaks_its_shape_is_refused(load, row, message):
    with pytest.raises(DataError, match=f"^faq.csv, line 1: {message}"):
        load(lines(row))
