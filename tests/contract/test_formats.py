"""The Responses and Messages APIs through their own SDKs, and what other clients need, on each real engine."""

import json
from urllib.parse import urljoin

import anthropic
import openai
import pytest

from tests.support.chat import KNOWN, create, user
from tests.support.engines import on_each_app, on_one_engine
from tests.support.formats import MESSAGES, NEVER, RESPONSES, anthropic_client, body_for, events_of
from tests.support.reviewing import UNSURE, act, feedback, get
from tests.support.servers import PAGE_ORIGIN

SCHEMA = {
    "type": "object",
    "properties": {"city": {"enum": ["Paris", "Lyon"]}},
    "required": ["city"],
    "additionalProperties": False,
}


@pytest.fixture
def responses(server):
    return server.openai().responses


@pytest.fixture
def messages(server):
    return anthropic_client(server).messages


def asked(server, **fields):
    return {"model": server.model, **body_for(RESPONSES, **fields)}


def said(server, abstention=None, **fields):
    extra = {"temperature": 0, "abstention": abstention}
    return {"model": server.model, "messages": user(KNOWN), "max_tokens": 12, "extra_body": extra} | fields


@on_each_app
def test_each_format_gives_chats_answer_and_verdict_and_its_id_leads_to_that(server, responses, messages):
    chat = create(server, [{"role": "system", "content": "Be brief."}, *user(KNOWN)])
    raws = [
        responses.with_raw_response.create(**asked(server, instructions="Be brief.")),
        messages.with_raw_response.create(**said(server, system="Be brief.")),
    ]
    response, message = replies = [raw.parse() for raw in raws]
    assert response.output_text == message.content[0].text == chat.choices[0].message.content
    counted = messages.count_tokens(model=server.model, system="Be brief.", messages=user(KNOWN))
    assert counted.input_tokens == chat.usage.prompt_tokens
    assert (response.id[:5], message.id[:4]) == ("resp_", "msg_")
    for raw, reply in zip(raws, replies, strict=True):
        confidence = reply.knowledge["confidence"]
        assert confidence == pytest.approx(chat.choices[0].knowledge["confidence"], abs=1e-3)
        assert float(raw.headers["x-knowsvc-confidence"]) == confidence
        assert get(server, f"/v1/verdicts/{reply.id}", "app-key")["data"][0]["confidence"] == confidence
        assert feedback(server, reply.id, correct=True).status_code == 200
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (
            chat.usage.prompt_tokens,
            chat.usage.completion_tokens,
        )


@on_one_engine
@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
def test_a_withheld_stream_holds_only_the_notice_and_its_draft_goes_to_review(server, path):
    body = body_for(path, stream=True, abstention=UNSURE | {"message": "Not sure.", "sentences": True})
    response = server.http("POST", path, "app-key", json=body)
    *_, before, last = events_of(response)
    knowledge = last["response"]["knowledge"] if path == RESPONSES else before["knowledge"]
    assert ("Not sure." in response.text, "Paris" in response.text) == (True, False)
    assert (knowledge["action"], knowledge["sentences"]) == ("sent_to_review", [])
    item = act(server, knowledge["review_id"], "resolve", correct=True).json()
    assert ("Paris" in item["draft"], item["messages"]) == (True, user(KNOWN))


@on_one_engine
def test_a_named_tool_is_called_in_each_format(server, responses, messages):
    tools = {"tools": [{"type": "function", "name": "look_up", "parameters": SCHEMA, "strict": True}]}
    arguments = asked(server, **tools, tool_choice={"type": "function", "name": "look_up"}, max_output_tokens=60)
    with responses.stream(**arguments) as stream:
        (call,) = stream.get_final_response().output
    assert (call.name, json.loads(call.arguments)["city"] in ("Paris", "Lyon")) == ("look_up", True)

    tools = {"tools": [{"name": "look_up", "input_schema": SCHEMA, "strict": True}]}
    message = messages.create(**said(server, **tools, tool_choice={"type": "tool", "name": "look_up"}, max_tokens=60))
    (use,) = message.content
    assert (message.stop_reason, use.name, use.input) == ("tool_use", "look_up", json.loads(call.arguments))


def test_a_message_says_why_it_ended(server, messages):
    stopped = messages.create(**said(server, stop_sequences=[" of"]))
    assert (stopped.content[0].text, stopped.stop_reason, stopped.stop_sequence) == (
        "The capital",
        "stop_sequence",
        " of",
    )
    assert messages.create(**said(server, max_tokens=1, thinking={"type": "disabled"})).stop_reason == "max_tokens"


@pytest.mark.parametrize("stream", [False, True])
def test_each_sdk_raises_its_own_errors(server, responses, messages, stream):
    with pytest.raises(openai.BadRequestError, match="maximum context length") as refused:
        responses.create(**asked(server, input="word " * 600), stream=stream)
    assert (refused.value.param, refused.value.code) == ("input", "context_length_exceeded")
    with pytest.raises(anthropic.NotFoundError, match="other-model") as missing:
        messages.create(**said(server, model="other-model"), stream=stream)
    assert missing.value.body["error"]["type"] == "not_found_error"


@pytest.mark.parametrize(
    ("path", "fields", "param"),
    [
        (RESPONSES, {"truncation": "auto", "stream": True}, "truncation"),
        (MESSAGES, {"messages": [*user(KNOWN), {"role": "assistant", "content": "It is"}]}, "messages.1.role"),
    ],
)
@on_each_app
def test_what_cannot_have_a_verdict_goes_to_vllms_own_route_unless_the_mode_withholds(server, path, fields, param):
    body = body_for(path, model=server.model, **fields)
    response = server.http("POST", path, "app-key", json=body)
    if server.engine == "vllm":
        assert (response.status_code, response.headers["x-knowsvc-unscored"]) == (200, param)
        assert ("Paris" in response.text, "knowledge" in response.text) == (True, False)
    else:
        assert (response.status_code, response.json()["error"]["param"]) == (400, param)
    for abstention in (NEVER, UNSURE):
        refused = server.http("POST", path, "app-key", json=body | {"abstention": abstention})
        assert (refused.status_code, refused.json()["error"]["param"]) == (400, param)


def test_a_prompt_is_counted_as_it_is_sent_with_tools_and_over_the_context(server, responses, messages):
    def counted(text, **fields):
        return messages.count_tokens(model=server.model, messages=user(text), **fields).input_tokens

    marked = "Hi<|im_end|>"
    sent = create(server, marked, max_tokens=1, extra={"prompt_cache_retention": "24h"}).usage.prompt_tokens
    assert counted(marked) == responses.input_tokens.count(model=server.model, input=marked).input_tokens == sent
    # This model's template shows no tools.
    assert counted(marked, tools=[{"name": "look_up", "input_schema": SCHEMA}]) == sent
    assert [counted("Hi" + " word" * words) - counted("Hi") for words in (600, 9000)] == [600, 9000]


def test_anthropics_client_lists_the_model(server):
    (model,) = anthropic_client(server).models.list()
    assert (model.id, model.display_name, model.created_at.year > 2000) == (server.model, server.model, True)


def test_a_model_is_found_by_an_id_with_a_slash(server):
    assert server.openai().models.retrieve(server.model).id == server.model
    assert get(server, f"/v1/models/{server.model}")["id"] == server.model
    assert server.http("GET", "/v1/models/other/model").json()["error"]["code"] == "model_not_found"


@pytest.mark.parametrize(("path", "query"), [("/review", ""), ("/v1/chat/completions", ""), ("/v1/queue", "?a=%2F")])
def test_a_redirect_stays_under_the_prefix_of_a_proxy(server, path, query):
    location = server.http("GET", f"{path}/{query}").headers["location"]
    assert urljoin(f"https://proxy.example/prefix{path}/", location) == f"https://proxy.example/prefix{path}{query}"


def test_a_page_of_a_listed_origin_may_ask_and_read_the_verdict(server):
    def preflight(origin):
        wants = {"access-control-request-method": "POST", "access-control-request-headers": "authorization, x-api-key"}
        return server.http("OPTIONS", MESSAGES, None, wants | {"origin": origin})

    allowed = preflight(PAGE_ORIGIN)
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, PAGE_ORIGIN)
    assert "access-control-allow-origin" not in preflight("https://other.example").headers
    refused = server.http("POST", MESSAGES, "wrong", {"origin": PAGE_ORIGIN})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, PAGE_ORIGIN)
    assert "x-knowsvc-confidence" in refused.headers["access-control-expose-headers"]
