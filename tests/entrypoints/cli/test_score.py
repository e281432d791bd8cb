"""`knowsvc score`, against a real server whose engine is sure of every word but "Lyon"."""

import csv
import json
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from knowsvc.engines.base import ScoredReply, logprob_entry
from knowsvc.errors import EngineError, RequestError
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import KNOWN, user
from tests.support.scripted import ScriptedEngine

PARIS = {"role": "assistant", "content": "Paris"}
BRIEF = {"role": "system", "content": "Be brief."}
CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}


class Scoring(ScriptedEngine):
    def __init__(self):
        super().__init__()
        self.scored, self.down_from = [], None

    async def score_reply(self, request, reply, top_logprobs):
        if reply == "Crash" or (self.down_from is not None and len(self.scored) >= self.down_from):
            raise EngineError("The engine broke")
        if reply == "Refused":
            raise RequestError("The prompt is too long")
        self.scored.append((request["messages"], reply))
        logprob = -3.0 if "Lyon" in reply else -0.01
        return ScoredReply(
            [logprob_entry(reply, logprob, [(reply, logprob), *(("x", -5.0 - rank) for rank in range(6))])]
        )


@pytest.fixture
def engine():
    with servers.serving_here(
        engine := Scoring(), Settings(min_confidence=0.3, encoder=servers.NO_ENCODER["KNOWSVC_ENCODER"])
    ):
        yield engine


def chats(count):
    return [{"id": at, "messages": [*user(f"Which city is number {at}?"), PARIS]} for at in range(count)]


def scored(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_each_shape_of_log_is_scored_as_the_same_chat_and_keeps_its_columns(knowsvc, jsonl, engine):
    chat = {"model": "another", "temperature": 1, "messages": [BRIEF, *user(KNOWN)]}
    completion = {"object": "chat.completion", "choices": [{"index": 0, "message": PARIS}]}
    output = [{"type": "reasoning"}, {"type": "message", "content": [{"type": "output_text", "text": "Paris"}]}]
    rows = [
        {"messages": [*chat["messages"], PARIS], "answer": "not the reply", "correct": "unknown"},
        {"request": chat, "response": completion},
        {"request": json.dumps(chat), "response": json.dumps(completion)},
        {"request": {"body": chat}, "response": {"status_code": 200, "body": completion}},
        chat | completion,
        {"input": chat["messages"], "output": PARIS},
        {
            "request": {"instructions": "Be brief.", "input": user([{"type": "input_text", "text": KNOWN}])},
            "response": {"object": "response", "output": output},
        },
        {
            "request": {"system": "Be brief.", "messages": user(KNOWN)},
            "response": {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Paris"}]},
        },
        {"system": "Be brief.", "user_input": KNOWN, "response": "Paris", "reference": "Lyon"},
        {"system": "Be brief.", "question": KNOWN, "answer": "Paris"},
        {"inputs": {"system": "Be brief.", "question": KNOWN}, "outputs": {"answer": "Paris"}},
    ]
    knowsvc("score", jsonl(rows), "--out", "out.jsonl")
    found = scored()
    assert len({row.pop("knowledge")["confidence"] for row in found}) == 1
    assert found == rows
    assert engine.scored == [(chat["messages"], "Paris")] * len(rows)
    assert stat.S_IMODE(Path("out.jsonl").stat().st_mode) == 0o600


def test_it_ends_with_the_share_that_is_known_and_the_weakest_replies(knowsvc, jsonl, engine):
    rows = [*chats(14), {"question": KNOWN, "response": "Lyon", "knowledge": "own"}]
    printed = knowsvc("score", jsonl(rows), "--out", "out.jsonl")
    *sure, unsure = scored()
    assert (unsure["logged_knowledge"], unsure["knowledge"]["knows"], sure[0]["knowledge"]["knows"]) == (
        "own",
        False,
        True,
    )
    summary, weakest = printed.split("The weakest replies:")
    assert "93% known" in summary and "Scoring: 15 of 15" in printed
    assert weakest.index("line 15") < weakest.index("Lyon") < weakest.index("line 1\n")


def test_a_bad_row_is_kept_and_reported_with_its_line_and_the_rest_go_on(knowsvc, engine):
    good = '{"question": "Which?", "response": "Paris", "cost": 0.10000000000000000001}'
    bad = {
        '{"question": "Cut sh': "not valid JSON",
        "7": "must be an object",
        json.dumps({"messages": user(KNOWN)}): "has no reply",
        json.dumps({"messages": [*user(KNOWN), {"role": "assistant", "tool_calls": [CALL]}]}): "only tool calls",
        json.dumps({"request": {"prompt": KNOWN}, "response": {"error": "timeout"}}): "'response' must be text",
        json.dumps({"question": "Half \ud83d?", "response": "Paris"}): "cannot be sent",
        json.dumps({"question": KNOWN, "response": "Refused"}): "too long",
        json.dumps({"question": KNOWN, "response": "Crash"}): "The engine broke",
    }
    Path("log.jsonl").write_text("\n".join([*bad, "", good]))
    printed = knowsvc("score", "log.jsonl", "--out", "out.jsonl")
    *failed, last = scored()
    for number, (row, cause) in enumerate(zip(failed, bad.values(), strict=True), 1):
        assert row["knowledge"] is None and row["knowledge_error"] in printed
        assert row["knowledge_error"].startswith(f"log.jsonl, line {number}: ") and cause in row["knowledge_error"]
    assert failed[0]["unread"] == '{"question": "Cut sh'
    assert last["knowledge"]["knows"] and good[:-1] in Path("out.jsonl").read_text()


def test_a_table_keeps_every_cell_and_an_open_quote_spoils_only_its_row(knowsvc, engine):
    lines = ["note;ask;said;note", '-5;"Two\nlines?";Paris;=1+1', 'a;"Open?;Paris;b', "c;Next?;Lyon;d", "e;A;B;f;g"]
    Path("log.csv").write_text("\n".join(lines))
    knowsvc("score", "log.csv", "--out", "out.csv", "--question-column", "ask", "--response-column", "said")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        first, broken, third, wide = csv.DictReader(file)
    assert (first["note"], first["ask"], first["note (4)"], first["knowledge.knows"]) == (
        "-5",
        "Two\nlines?",
        "'=1+1",
        "true",
    )
    assert (broken["unread"], broken["knowledge_error"][:16]) == (lines[2], "log.csv, line 4:")
    assert json.loads(third["knowledge"])["confidence"] == float(third["knowledge.confidence"])
    assert (wide["note"], wide["unread"], wide["knowledge_error"][:16]) == ("e", '["g"]', "log.csv, line 6:")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_run_goes_on_from_wherever_it_was_cut(knowsvc, jsonl, engine, name):
    log, out = jsonl([{"question": "No reply?"}, *chats(3)]), Path(name)
    summary = knowsvc("score", log, "--out", out).partition("Read 4")[0]
    whole = out.read_bytes()
    for size in (2, *range(30, len(whole), len(whole) // 8), len(whole) - 1, len(whole)):
        out.write_bytes(whole[:size])
        engine.scored.clear()
        assert knowsvc("score", log, "--out", out).startswith(summary)
        assert out.read_bytes() == whole
        assert len(engine.scored) == min(3, whole[size:].count(b"\n"))


def test_a_killed_run_loses_no_row_and_doubles_none(knowsvc, jsonl, engine):
    command = ["score", str(jsonl(chats(100))), "--out", "out.jsonl", "--concurrency", "2"]
    with subprocess.Popen([sys.executable, "-m", "knowsvc", *command], stderr=subprocess.DEVNULL) as process:
        servers.wait_until(lambda: len(engine.scored) > 10)
        process.kill()
    assert "already" in knowsvc(*command)
    assert [row["id"] for row in scored()] == list(range(100))
    assert len(engine.scored) <= 100 + 8


def test_a_server_that_fails_stops_the_run_and_spoils_no_row(knowsvc, jsonl, engine):
    engine.down_from, command = 5, ("score", jsonl(chats(9)), "--out", "out.jsonl", "--concurrency", 1)
    printed = knowsvc(*command, fails=True)
    assert "5 rows are saved" in printed and "The engine broke" in printed
    engine.down_from = None
    knowsvc(*command)
    assert [row["knowledge"]["knows"] for row in scored()] == [True] * 9


def test_no_other_file_is_written_over(knowsvc, jsonl, engine):
    log = jsonl(chats(3))
    knowsvc("score", log, "--out", "out.jsonl")
    Path("notes.txt").write_text("Mine")
    before = {path: path.read_bytes() for path in (log, Path("out.jsonl"), Path("notes.txt"))}
    assert "the log itself" in knowsvc("score", log, "--out", log, fails=True)
    assert "holds other rows" in knowsvc("score", log, "--out", "notes.txt", fails=True)
    for other in (chats(3)[1:], chats(2)):
        assert "holds other rows" in knowsvc("score", jsonl(other, "other.jsonl"), "--out", "out.jsonl", fails=True)
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    ("row", "flags", "cause"),
    [
        ({"question": KNOWN, "said": "Paris"}, (), "--response-column"),
        ({"question": KNOWN, "ground_truth": "Paris"}, (), "has no reply"),
        ({"question": KNOWN, "answer": "Paris"}, ("--response-column", "sad"), "no 'sad' column"),
        ({"question": KNOWN, "response": "Paris"}, ("--context-column", "docs"), "no row has that column"),
        ({"question": KNOWN, "response": "Paris"}, ("--out", "out.xlsx"), ".jsonl or .csv"),
    ],
)
def test_a_file_that_is_misread_is_refused_before_a_model_loads(knowsvc, jsonl, row, flags, cause):
    assert cause in knowsvc("score", jsonl([row]), "--model", "./none", "--out", "out.jsonl", *flags, fails=True)
    assert not list(Path().glob("out.*"))
