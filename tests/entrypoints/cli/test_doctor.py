import json

import pytest

from knowsvc.core.diagnosis import diagnose
from tests.support import templates
from tests.support.scripted import ScriptedEngine
from tests.support.tiny import tiny_model


def statuses(printed):
    return {each["check"]: each["status"] for each in json.JSONDecoder().raw_decode(printed)[0]["findings"]}


def test_it_tries_a_running_server(knowsvc, server, monkeypatch):
    assert "key" in knowsvc("doctor", "--url", server.url, fails=True)
    monkeypatch.setenv("KNOWSVC_API_KEY", "admin-key")
    limited = {
        check
        for check, status in statuses(knowsvc("doctor", "--url", server.url, "--json")).items()
        if status != "works"
    }
    # SmolLM2's template shows no tools, and this model's calibration lacks some tasks.
    elsewhere = {"shared prefix", "states", "adapters"} if server.engine == "remote" else set()
    assert limited == {"template", "calibration"} | elsewhere


@pytest.mark.vllm
def test_it_tries_an_upstream_that_is_not_knowsvc(knowsvc, remote_server):
    found = statuses(knowsvc("doctor", "--url", remote_server.upstream.url, "--json"))
    assert (found["logprobs"], found["Yes and No"], found["states"]) == ("works", "works", "limited")


def test_it_says_what_to_do_about_a_model_that_always_thinks(knowsvc, tmp_path):
    printed = " ".join(knowsvc("doctor", tiny_model(tmp_path / "model", template=templates.DROPS_THOUGHTS)).split())
    assert "thinking limited" in printed and "Serve a variant that can turn thinking off" in printed
    assert "calibration limited There is none" in printed


class Scaling(ScriptedEngine):
    """As SGLang does, it divides the logits by the temperature. With a `count` of 0 it gives no alternatives."""

    def __init__(self, count):
        super().__init__()
        self.count = count

    async def complete(self, request):
        reply = await super().complete(request)
        for entry in (reply["choices"][0]["logprobs"] or {"content": []})["content"]:
            scaled = [
                top | {"logprob": top["logprob"] / (request["temperature"] or 1)} for top in entry["top_logprobs"]
            ]
            entry["top_logprobs"] = scaled[: self.count]
        return reply


@pytest.mark.parametrize(("count", "status", "advice"), [(20, "limited", "raw logprobs"), (0, "fails", "Use a server")])
async def test_it_names_logprobs_that_are_scaled_or_missing(count, status, advice):
    (finding,) = (each for each in await diagnose(Scaling(count), None) if each.check == "logprobs")
    assert finding.status == status and advice in finding.detail
