import json
from pathlib import Path

import pytest

from knowsvc.common.client import Client
from knowsvc.errors import KnowsvcError

FACTS = [
    {"question": "What is the capital of France?", "answer": "Paris", "set": "real"},
    {"question": "What is the capital of Italy?", "answers": ["Rome", "Roma"], "set": "real"},
    {"question": "Where does Zib live?", "context": "Zib lives in Oslo.", "answer": "Oslo", "set": "real"},
    {"question": "What is the capital of Quorvania?", "answers": [], "set": "invented"},
    {"question": "¿Cuál es la capital de Quorvania?", "answers": [], "set": "invented", "language": "es"},
]


def rows_of(folder):
    return [json.loads(line) for line in Path(folder, "rows.jsonl").read_text().splitlines()]


def test_eval_grades_a_real_model_and_writes_its_report(knowsvc, jsonl, local_server, admin_of):
    live = local_server.metric("knowsvc_verdicts_total")
    printed = knowsvc("eval", jsonl(FACTS), *admin_of(local_server), "--idk", "--max-tokens", 12)
    report, rows = json.loads(Path("eval-data/report.json").read_text()), rows_of("eval-data")

    assert [row["correct"] for row in rows] == [True, True, True, False, False]
    assert [row["language"] for row in rows] == ["en"] * 4 + ["es"]
    assert all(row["idk_answer"] for row in rows)
    assert (report["n"], report["accuracy"], set(report["sets"])) == (5, 0.6, {"real", "invented"})
    assert {"d_prime", "auroc", "ece"} <= report.keys()
    assert "Quorvania" in Path("eval-data/report.html").read_text()
    assert "eval-data/report.html" in printed
    assert local_server.metric("knowsvc_verdicts_total") == live

    knowsvc("eval", "data.jsonl", *admin_of(local_server), "--grader", "exact", "--max-tokens", 12, "--out", "exact")
    knowsvc("eval", "--compare", "eval-data/report.json", "exact", "--out", "both")
    assert json.loads(Path("both/comparison.json").read_text())["difference"]["accuracy"]["value"] == -0.6


def test_an_interrupted_run_resumes_and_other_options_start_anew(knowsvc, jsonl, tiny, monkeypatch):
    data = jsonl([{"question": f"Why {number % 9}?", "answer": "x"} for number in range(10)])
    command = ("eval", data, "--model", tiny, "--concurrency", 1, "--out", "out", "--max-tokens")
    asked, complete = [], Client.complete

    async def counted(self, request):
        if request["abstention"]["mode"] == "flag":
            asked.append(request)
            if len(asked) == 5:
                raise KnowsvcError("The server went away")
        return await complete(self, request)

    monkeypatch.setattr(Client, "complete", counted)
    assert "4 rows are saved" in knowsvc(*command, 4, fails=True)
    assert len(next(Path("out/saved").iterdir()).read_text().splitlines()) == 4
    with next(Path("out/saved").iterdir()).open("a") as journal:
        journal.write('{"key": "half a li')

    knowsvc(*command, 4)
    assert len(asked) == 11
    assert [row["question"] for row in rows_of("out")] == [f"Why {number % 9}?" for number in range(10)]
    knowsvc(*command, 5)
    assert len(asked) == 21


def test_several_sets_give_one_report_by_task_and_a_warning(knowsvc, jsonl, tiny):
    sums = jsonl([{"question": f"Why {n}?", "answer": "So 71.\n#### 7104"} for n in range(9)], "sums.jsonl")
    talk = jsonl([{"text": "Hello", "category": "greeting"}], "talk.jsonl")
    printed = knowsvc("eval", sums, talk, "--model", tiny, "--max-tokens", 2, "--limit", 6)
    report = json.loads(Path("eval-sums-and-1-more/report.json").read_text())
    assert {name: task["rows"] for name, task in report["tasks"].items()} == {"reasoning": 6, "chat": 1}
    assert (report["n"], list(report["sets"])) == (6, ["sums"])
    assert report["cut_off"] == sum(row["cut_off"] for row in rows_of("eval-sums-and-1-more")) > 0
    assert printed.count("as the model will see it") == 2
    assert "6 of 6 answers in the task reasoning were graded wrong" in printed


def test_a_question_too_long_for_the_model_is_counted_and_not_dropped(knowsvc, jsonl, tiny):
    knowsvc("eval", jsonl([{"question": "why " * 900, "answer": "x"}, *FACTS]), "--model", tiny, "--max-tokens", 2)
    assert json.loads(Path("eval-data/report.json").read_text())["unanswered"] == {"prompt_too_long": 1}


@pytest.mark.parametrize(("ruling", "correct"), [("Yes.", True), ("<think>no?</think> YES", True), ("No", False)])
def test_a_judge_rules_on_answerable_rows(knowsvc, jsonl, tiny, monkeypatch, ruling, correct):
    complete = Client.complete

    async def ruled(self, request):
        if "Student's answer" in request["messages"][0]["content"]:
            return {"choices": [{"message": {"content": ruling}}]}
        return await complete(self, request)

    monkeypatch.setattr(Client, "complete", ruled)
    knowsvc("eval", jsonl(FACTS), "--model", tiny, "--grader", "judge", "--max-tokens", 4)
    judged = [row for row in rows_of("eval-data") if row["answers"] and row["answer"]]
    assert {row["correct"] for row in judged} == {correct}
    assert {row["correct"] for row in rows_of("eval-data") if row not in judged} == {False}


@pytest.mark.parametrize(("unclear", "rows", "message"), [(" 3?", 6, None), ("?", 6, "None of"), ("?", 30, "neither")])
def test_an_unclear_ruling_leaves_its_row_ungraded(knowsvc, jsonl, tiny, monkeypatch, unclear, rows, message):
    complete = Client.complete

    async def ruled(self, request):
        if "Student's answer" in (prompt := request["messages"][0]["content"]):
            return {"choices": [{"message": {"content": "Hard to say." if unclear in prompt else "Yes"}}]}
        return await complete(self, request)

    monkeypatch.setattr(Client, "complete", ruled)
    data = jsonl([{"question": f"Why {number}?", "answer": "x", "response": "So."} for number in range(rows)])
    said = knowsvc("eval", data, "--model", tiny, "--grader", "judge", fails=bool(message))
    if message:
        assert message in said
    else:
        report = json.loads(Path("eval-data/report.json").read_text())
        assert (report["n"], report["ungraded"], report["accuracy"]) == (5, 1, 1)
        assert [row["correct"] for row in rows_of("eval-data")] == [True, True, True, None, True, True]


def test_mistakes_in_the_command_are_named(knowsvc, tiny):
    assert "Give DATA" in knowsvc("eval", fails=True)
    assert "is no report" in knowsvc("eval", "--compare", "a", "b", fails=True)
    assert "not both" in knowsvc("eval", "starter", "--model", tiny, "--url", "localhost", fails=True)
    assert "no release 'typo'" in knowsvc("eval", "starter", "--model", tiny, "--compare", "base", "typo", fails=True)
