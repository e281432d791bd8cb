"""Each recipe in examples/ runs as it stands, against a real engine."""

import json
import os
import runpy
import subprocess
import sys

import pytest

from knowsvc.settings import Settings
from tests.support.chat import KNOWN, UNKNOWN, verdict
from tests.support.engines import on_one_engine
from tests.support.reviewing import act, get
from tests.support.scripted import ScriptedEngine
from tests.support.servers import ROOT, free_port, serving_here


def started(server, name, *arguments):
    # LiteLLM would fetch its price list.
    env = os.environ | {"KNOWSVC_URL": server.url, "KNOWSVC_API_KEY": "app-key", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = ["bash" if name.endswith(".sh") else sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


def printed(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return output.strip().splitlines()


def check_answers(server, lines):
    confidence = verdict(server)["confidence"]
    for line in lines:
        assert "Paris" in line
        assert float(line.split()[-1]) == pytest.approx(confidence, abs=1e-3)


@on_one_engine
@pytest.mark.parametrize("client", ["openai", "responses", "anthropic"])
def test_each_sdk_reaches_the_verdict(server, client, monkeypatch, capsys):
    """These run in this process, which has imported the SDKs already."""
    monkeypatch.setenv("KNOWSVC_URL", server.url)
    monkeypatch.setenv("KNOWSVC_API_KEY", "app-key")
    runpy.run_path(str(ROOT / "examples" / f"with_{client}.py"))
    plain, streamed, parsed = capsys.readouterr().out.strip().splitlines()
    check_answers(server, [plain, streamed])
    assert "capital_is_paris=" in parsed
    assert 0 <= float(parsed.split()[-1]) <= 1


@pytest.mark.parametrize("client", ["langchain", "litellm"])
def test_each_framework_reaches_the_verdict(local_server, client):
    """They are slow to import, and speak through the openai SDK."""
    first, second = printed(started(local_server, f"with_{client}.py"))
    check_answers(local_server, [first, second])


@on_one_engine
def test_curl_reads_the_verdict_and_gives_feedback(server):
    *lines, label = printed(started(server, "with_curl.sh"))
    assert "x-knowsvc-knows: true" in lines
    assert json.loads(label)["correct"] is True


@on_one_engine
def test_only_what_the_first_model_does_not_know_goes_to_the_stronger_one(server, monkeypatch):
    engine = ScriptedEngine()
    engine.say({"content": "There is no such bridge."})
    with serving_here(engine, Settings(port=free_port(), mode="off")) as stronger:
        monkeypatch.setenv("STRONGER_URL", stronger.url)
        monkeypatch.setenv("KNOWSVC_URL", server.url)
        monkeypatch.setenv("KNOWSVC_API_KEY", "app-key")
        answer = runpy.run_path(str(ROOT / "examples" / "ask_a_stronger_model.py"))["answer"]
        engine.requests.clear()
        assert answer(KNOWN).startswith("The first model: ") and not engine.requests
        assert answer(UNKNOWN) == "The stronger model: There is no such bridge."


@on_one_engine
def test_the_example_application_waits_for_a_persons_answer(server):
    application = started(server, "ask_a_person.py", UNKNOWN)
    assert "Waiting for a person" in application.stdout.readline()
    item = get(server, "/v1/reviews", status="open", limit=1000)["data"][-1]
    act(server, item["id"], "resolve", correct=False, answer="Nobody: it does not exist.")
    assert printed(application) == ["A person: Nobody: it does not exist."]
