"""An export gives back what was asked, is safe in a spreadsheet, and is written whole or not at all."""

import asyncio
import csv
import json
import random
from pathlib import Path

import pytest

from knowsvc.evaluation.grading import grade
from knowsvc.evaluation.questions import labels, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.review.records import REQUEST_PARTS
from knowsvc.settings import Settings
from knowsvc.training.service import LiveServer
from tests.support.chat import user
from tests.support.full_disk import room_for
from tests.support.scripted import ScriptedEngine, call
from tests.support.servers import serving_here

SCHEMA = {"type": "object", "properties": {"fee": {"type": "number", "minimum": -0.5, "description": "Net;=gross"}}}
TOOL = {"type": "function", "function": {"name": "pay", "parameters": SCHEMA}, "cache_control": {"type": "ephemeral"}}
PAY = {"type": "function", "function": {"name": "pay", "arguments": '{"fee": 2.5}'}}
DOCUMENTS = [{"title": "Fees", "text": "The fee is 5\xa0euros;\n- it is due in May.", "score": 0.5}]
# The parts of a request, its task, and the right answer.
REQUESTS = {
    "documents": ({"documents": DOCUMENTS}, "grounded", "5 euros"),
    "schema": (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "fee", "schema": SCHEMA}}},
        "fields",
        '{"fee": 2.5}',
    ),
    "any JSON": ({"response_format": {"type": "json_object"}, "documents": DOCUMENTS}, "fields", '{"fee": 2.5}'),
    "text": ({"response_format": {"type": "text"}}, "recall", '{"fee": 2.5}'),
    "tags": ({"response_format": {"type": "structural_tag", "triggers": ["<fee>"]}}, "recall", "5 euros"),
    "grammar": ({"structured_outputs": {"json": SCHEMA}}, "fields", '{"fee": 2.5}'),
    "labels": ({"structured_outputs": {"choice": ["low", "high"]}}, "choice", "high"),
    "template": ({"chat_template_kwargs": {"enable_thinking": False, "budget": 0.5}}, "recall", "5 euros"),
    "tools": ({"tools": [TOOL, {"type": "custom", "custom": {"name": "sql"}}], "tool_choice": "none"}, "recall", "5"),
}


@pytest.fixture
def engine():
    return ScriptedEngine()


@pytest.fixture
def service(engine):
    with serving_here(engine, Settings()) as running:
        yield running


def reviewed(service, body, decision, **options):
    body = body | {"abstention": {"mode": "review", "min_confidence": 1, **options}}
    knowledge = service.http("POST", "/v1/chat/completions", json=body).json()["choices"][0]["knowledge"]
    service.http("POST", f"/v1/reviews/{knowledge['review_id']}/resolve", json=decision).raise_for_status()
    return knowledge


def asked_of(request):
    return {name: request[name] for name in ("messages", *REQUEST_PARTS) if name in request}


def for_trainers(service, *, with_replies):
    async def read():
        async with LiveServer.open(service.url) as live:
            return list((await live.labelled(with_replies=with_replies))[0].values())

    return asyncio.run(read())


def label(question, draft, answer, number=0):
    made = {"id": f"c{number}:0", "source": "review", "language": "en", "knowledge": {}, "created": number}
    return made | {"messages": user(question), "draft": draft, "answer": answer, "correct": False}


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_an_export_and_the_trainers_questions_give_back_the_request_and_its_task(knowsvc, service, engine, suffix):
    sent = {}
    for name, (parts, task, answer) in REQUESTS.items():
        sent[name] = {"messages": [{"role": "system", "content": name}, *user("What is\xa0the fee?")], **parts}
        assert reviewed(service, sent[name], {"correct": False, "answer": answer})["task"] == task

    knowsvc("labels", "export", f"graded.{suffix}", "--url", service.url)
    knowsvc("labels", "export", f"bare.{suffix}", "--url", service.url, "--questions-only")
    for file, with_replies in (("graded", True), ("bare", False)):
        questions = load_questions(f"{file}.{suffix}")
        for question in questions:
            name = question.messages[0]["content"]
            assert asked_of(Plan().request(question)) == asked_of(sent[name])
            assert question.task == REQUESTS[name][1]
            assert (grade(question, REQUESTS[name][2]), grade(question, "Paris")) == (True, False)
        assert sorted(for_trainers(service, with_replies=with_replies), key=repr) == sorted(questions, key=repr)

    engine.requests.clear()
    knowsvc("eval", f"bare.{suffix}", "--url", service.url)
    asked_again = {each["messages"][0]["content"]: asked_of(each) for each in engine.requests if each["max_tokens"] > 1}
    assert asked_again == {name: asked_of(body) for name, body in sent.items()}


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_right_calls_come_through_and_are_graded_again(knowsvc, service, engine, suffix):
    body = {"tools": [TOOL], "tool_choice": "required"}
    engine.say(call(0, '{"fee": 9}', "pay"))
    reviewed(service, body | {"messages": user("Corrected")}, {"correct": False, "tool_calls": [PAY]}, calls="judge")
    reviewed(service, body | {"messages": user("Accepted")}, {"correct": True}, calls="judge")
    reviewed(service, body | {"messages": user("Only wrong")}, {"correct": False}, calls="judge")
    engine.say({"content": "I have paid it."})
    reviewed(service, body | {"messages": user("A text")}, {"correct": False, "tool_calls": [PAY]})

    assert "Wrote 3 of 4" in knowsvc("labels", "export", f"calls.{suffix}", "--url", service.url)
    questions = {question.question: question for question in load_questions(f"calls.{suffix}")}
    assert {question.task for question in questions.values()} == {"fields"}
    assert {name: (grade(each, "", calls=[PAY]), each.response) for name, each in questions.items()} == {
        "Corrected": (True, None),
        "Accepted": (False, None),
        "A text": (True, "I have paid it."),
    }
    knowsvc("labels", "export", f"bare.{suffix}", "--url", service.url, "--questions-only")
    engine.say(call(0, '{"fee": 9}', "pay"))
    knowsvc("eval", f"bare.{suffix}", "--url", service.url, "--out", "out")
    rows = map(json.loads, Path("out/rows.jsonl").read_text().splitlines())
    assert {row["question"]: row["correct"] for row in rows} == {"Corrected": False, "Accepted": True, "A text": False}


def test_a_label_that_no_file_can_express_is_named_and_spoils_no_other(tmp_path, caplog):
    begun = label("Why?", "so", "Because", 1)
    begun["messages"].append({"role": "assistant", "content": "It is"})
    stored = [begun, label('[{"role": "user", "content": "Hi"}]', "No", "Yes", 2)]
    assert labels.export(stored, tmp_path / "labels.csv", with_replies=False) == 1
    assert [question.messages for question in load_questions(str(tmp_path / "labels.csv"))] == [
        tuple(stored[1]["messages"])
    ]
    assert list(labels.as_questions(stored, with_replies=False)) == ["c2:0"]
    assert "c1:0" in caplog.text


def test_text_stays_text_wherever_a_spreadsheet_splits_and_reads_back_the_same(tmp_path):
    draw = random.Random(0)
    pieces = [*"=+-@;,\t\n\r\"' \xa0\u2060\u240d", "1", "x"]
    texts = ["What is the fee;=1+1;x", *("".join(draw.choices(pieces, k=draw.randint(1, 9))) + "z" for _ in range(500))]
    stored = [label(text, text, text, number) for number, text in enumerate(texts)]
    path = tmp_path / "labels.csv"
    assert labels.export(stored, path, with_replies=True) == len(texts)

    for separator in ",;\t":
        for quoting in (csv.QUOTE_MINIMAL,) if separator == "," else (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
            with path.open(encoding="utf-8-sig", newline="") as file:
                cells = [cell for row in csv.reader(file, delimiter=separator, quoting=quoting) for cell in row]
            assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    questions = load_questions(str(path))
    assert [(question.messages[0]["content"], question.response) for question in questions] == [(t, t) for t in texts]
    assert questions == list(labels.as_questions(stored, with_replies=True).values())


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_a_full_disk_leaves_nothing_so_the_retry_works_and_the_file_is_private(knowsvc, service, home, suffix):
    reviewed(service, {"messages": user("What is the fee? " * 99)}, {"correct": True})
    command = ("labels", "export", f"labels.{suffix}", "--url", service.url)
    with room_for(1000):
        said = knowsvc(*command, fails=True)
    assert "Wrote 1 of 1" in knowsvc(*command)
    assert f"labels.{suffix}: File too large" in said
    assert {path.name for path in Path().iterdir()} == {"home", f"labels.{suffix}"}
    assert Path(f"labels.{suffix}").stat().st_mode == (home / "knowsvc.db").stat().st_mode
