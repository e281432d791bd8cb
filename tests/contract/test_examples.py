"""Each recipe in examples/ runs as it stands, against each real engine."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.chat import UNKNOWN, verdict
from tests.support.reviewing import act, get
from tests.support.servers import ROOT


def started(server, name, *arguments):
    # LiteLLM would fetch its price list.
    env = os.environ | {"KNOWSVC_URL": server.url, "KNOWSVC_API_KEY": "app-key", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = ["bash" if name.endswith(".sh") else sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


def printed(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return output.strip().splitlines()


@pytest.mark.parametrize("client", ["openai", "langchain", "litellm"])
def test_each_client_reaches_the_verdict(server, client):
    first, second, *parsed = printed(started(server, f"with_{client}.py"))
    for line in (first, second):
        assert "Paris" in line
        assert float(line.split()[-1]) == pytest.approx(verdict(server)["confidence"], abs=1e-3)
    assert len(parsed) == ((client, server.engine) == ("openai", "vllm"))
    assert all("capital_is_paris=" in line for line in parsed)


def test_curl_reads_the_verdict_and_gives_feedback(server):
    *lines, label = printed(started(server, "with_curl.sh"))
    assert "x-knowsvc-knows: true" in lines
    assert json.loads(label)["correct"] is True


def test_the_example_application_waits_for_a_persons_answer(server):
    application = started(server, "ask_a_person.py", UNKNOWN)
    assert "Waiting for a person" in application.stdout.readline()
    item = get(server, "/v1/reviews", status="open", limit=1000)["data"][-1]
    act(server, item["id"], "resolve", correct=False, answer="Nobody: it does not exist.")
    assert printed(application) == ["A person: Nobody: it does not exist."]
