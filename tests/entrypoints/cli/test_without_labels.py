"""`calibrate` and `eval` where the operator has no graded questions."""

import json
import re
from pathlib import Path

import pytest

from knowsvc.core import drift
from knowsvc.settings import Settings
from tests.support.chat import request, user, verdict
from tests.support.scripted import ScriptedEngine
from tests.support.servers import serving_here


class Helpful(ScriptedEngine):
    """It writes questions, answers them, and as a judge accepts the even rooms."""

    async def complete(self, request):
        text = request["messages"][-1]["content"]
        room = next(iter(re.findall(r"[Rr]oom (\d+)", text)[-1:]), "0")
        if text.startswith("Write a question"):
            self.say({"content": f"Q: Who is in room {room}?\nA: Guest{room}"})
        else:
            self.say(
                {"content": ("No", "Yes")[int(room) % 2 == 0] if "<reply>" in text else f"Guest{int(room) // 2 * 2}"}
            )
        return await super().complete(request)


@pytest.fixture
def scripted(monkeypatch):
    with serving_here(Helpful(), Settings()) as server:
        monkeypatch.setenv("KNOWSVC_URL", server.url)
        yield server


def active_heads(knowsvc, server):
    return json.loads(knowsvc("releases", "show", verdict(server)["release"]))["calibration"]["heads"].values()


def test_the_suite_is_reported_and_fitted_on_a_real_model(knowsvc, tiny):
    flags = ("--model", tiny, "--max-tokens", 3, "--limit", 90)
    printed = knowsvc("calibrate", *flags, "--promote")
    assert re.search(r"recall +\d+ +0%.* true", printed) and "Promoted" in printed
    assert "figures flatter it" in knowsvc("eval", "suite", *flags)
    assert {"recall", "choice", "reasoning"} <= json.loads(Path("eval-suite/report.json").read_text())["tasks"].keys()


def test_articles_give_a_calibration_that_watches_for_drift_and_outranks_the_suite(knowsvc, scripted, monkeypatch):
    Path("docs").mkdir()
    Path("docs/rooms.md").write_text(" ".join(f"We have put Guest{n} into room {n}." for n in range(50)))
    printed = knowsvc("calibrate", "--from-docs", "docs", "--promote")
    assert "wrote 50 usable questions" in printed and "these labels are a model's" in printed
    assert all(head["model_labelled"] and head["tasks"] == ["grounded"] for head in active_heads(knowsvc, scripted))
    assert "was fitted on real questions" in knowsvc("calibrate", "--promote", fails=True)

    monkeypatch.setattr(drift, "FEWEST_VERDICTS", 20)
    for _ in range(20):
        scripted.http(
            "POST", "/v1/chat/completions", json=request("Who is in room 2?", abstention={"task": "grounded"})
        )
    assert 'knowsvc_calibration_drift{profile="default",task="grounded"}' in scripted.http("GET", "/metrics").text


def test_logs_that_a_judge_grades_certify_no_risk(knowsvc, jsonl, scripted, tiny):
    logs = jsonl({"messages": user(f"Who is in room {n}?"), "response": f"Guest{n}"} for n in range(40))
    judge = ("--judge-url", scripted.url)
    assert "these labels are a model's" in knowsvc("calibrate", logs, *judge, "--model", tiny, "--promote")
    asked = json.loads(knowsvc("ask", "Why?", "--model", tiny, "--max-tokens", 2, "--json").split("Loading")[0])
    heads = json.loads(knowsvc("releases", "show", asked["system_fingerprint"]))["calibration"]["heads"]
    assert all(head["model_labelled"] and not head["bound"]["rows"] for head in heads.values())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("calibrate", "starter", "--from-docs", "."), "Give only one of"),
        (("calibrate", "--profile", "support"), "leave out --profile"),
        (("eval", "suite", "starter"), "the only DATA"),
    ],
)
def test_what_cannot_go_together_is_refused_before_a_model_loads(knowsvc, arguments, cause):
    assert cause in knowsvc(*arguments, "--model", "./none", fails=True)
