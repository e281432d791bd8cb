"""What only vLLM does: tools, structured output, reasoning, its stock routes, and its start-up."""

import json
import subprocess

import pytest
from pydantic import BaseModel

from tests.support import servers
from tests.support.chat import KNOWN, create, request, sdk_request, verdict

pytestmark = pytest.mark.vllm

NEVER = {"mode": "abstain", "min_confidence": 1}
SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Paris", "Lyon"]}}, "required": ["city"]}
TOOL = {
    "type": "function",
    "function": {"name": "look_up", "strict": True, "parameters": SCHEMA | {"additionalProperties": False}},
}
NAMED = {"tools": [TOOL], "tool_choice": {"type": "function", "function": {"name": "look_up"}}, "max_tokens": 60}


class Answer(BaseModel):
    capital_is_paris: bool


@pytest.mark.parametrize("abstention", [{"mode": "off"}, {"mode": "flag"}, NEVER | {"decide": "early"}], ids=str)
def test_a_tool_call_is_delivered_whether_it_is_streamed_or_held(vllm_server, abstention):
    choice = create(vllm_server, KNOWN, abstention, **NAMED).choices[0]
    *_, last = chunks = list(create(vllm_server, KNOWN, abstention, stream=True, **NAMED))

    assert choice.message.tool_calls, choice.message
    assert json.loads(choice.message.tool_calls[0].function.arguments)["city"] in ("Paris", "Lyon")
    assert any(chunk.choices[0].delta.tool_calls for chunk in chunks)
    for knowledge in (getattr(each, "knowledge", None) for each in (choice, last.choices[0])):
        found = knowledge and (knowledge["knows"], knowledge["reason"], knowledge["action"])
        assert found == (None if abstention["mode"] == "off" else (None, "tool_call", "answered"))


def test_a_grammar_that_no_calibration_covers_is_scored_but_not_called_calibrated(vllm_server):
    knowledge = verdict(vllm_server, extra={"structured_outputs": {"regex": "[A-Z][a-z]{2,8}"}})
    assert (knowledge["calibrated"], knowledge["calibration"]) == (False, None)
    assert 0 < knowledge["confidence"] < 1
    assert knowledge["signals"]["meta_yes"] == pytest.approx(verdict(vllm_server)["signals"]["meta_yes"], abs=1e-4)


def test_withheld_json_is_a_refusal(vllm_server):
    completions = vllm_server.openai().chat.completions
    arguments = sdk_request(vllm_server, KNOWN, NEVER | {"message": "Not sure."}, response_format=Answer)
    with completions.stream(**arguments) as stream:
        streamed = stream.get_final_completion()
    for reply in (completions.parse(**arguments), streamed):
        message = reply.choices[0].message
        assert (message.content, message.parsed, message.refusal) == (None, None, "Not sure.")


def test_vllms_own_options_pass_through(vllm_server):
    extra = {"min_tokens": 10, "return_token_ids": True, "return_tokens_as_token_ids": True, "cache_salt": "tenant"}
    choice = create(vllm_server, logprobs=True, extra=extra).choices[0]
    assert len(choice.token_ids) >= 10
    assert choice.logprobs.content[0].token.startswith("token_id:")
    # The tokens are still read as words, and not as placeholders for ids.
    plain = verdict(vllm_server, extra={"min_tokens": 10})
    assert choice.knowledge["signals"] == pytest.approx(plain["signals"], abs=0.02)


@pytest.mark.parametrize("path", ["/v1/completions", "/v1/chat/completions/batch", "/invocations"])
def test_a_route_that_would_ignore_abstention_refuses_it(vllm_server, path):
    response = vllm_server.http("POST", path, json=request(abstention=True))
    assert (response.status_code, response.json()["error"]["param"]) == (400, "abstention")


def test_stock_routes_work_behind_our_keys(vllm_server):
    body = {"prompt": "The capital of France is", "max_tokens": 1, "temperature": 0}
    assert vllm_server.http("POST", "/v1/completions", "app-key", json=body).json()["choices"][0]["text"] == " Paris"
    for path in ("/v1/completions", "/tokenize", "/invocations"):
        assert vllm_server.http("POST", path, None, json=body).status_code == 401
    assert vllm_server.http("POST", "/v1/completions", json=body | {"logprob_token_ids": [5]}).status_code == 400


def test_plain_vllm_serve_refuses_to_start_without_the_logprobs_we_need(vllm_installed, tiny, home):
    command = servers.command("stock", tiny, servers.free_port(), 512, ["--max-logprobs", "5"])
    env = servers.environment(home) | {"VLLM_PLUGINS": "knowsvc"}
    result = subprocess.run(servers.forking(command), env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode != 0
    assert "knowsvc: Verdicts need more top logprobs: set --max-logprobs above 16" in result.stdout + result.stderr
