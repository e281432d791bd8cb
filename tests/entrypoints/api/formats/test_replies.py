"""Scripted replies through a real server, read by each API's own SDK."""

import json
import random

import anthropic
import httpx
import openai
import pytest
from anthropic.types import Message, RawMessageStreamEvent
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from knowsvc.core.prepared import Preparer
from knowsvc.errors import EngineError, RequestError
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import KNOWN, user
from tests.support.encoders import ScriptedEncoders
from tests.support.formats import CHAT, MESSAGES, NEVER, RESPONSES, anthropic_client, body_for, events_of
from tests.support.scripted import ScriptedEngine, call

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = {
    CHAT: [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}],
    RESPONSES: [{"type": "function", "name": "find", "parameters": SCHEMA}],
    MESSAGES: [{"name": "find", "input_schema": SCHEMA}],
}
AS_JSON = {
    CHAT: {"response_format": {"type": "json_schema", "json_schema": {"name": "city", "schema": SCHEMA}}},
    RESPONSES: {"text": {"format": {"type": "json_schema", "name": "city", "schema": SCHEMA}}},
    MESSAGES: {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
}
LOGPROBS = {
    CHAT: {"logprobs": True, "top_logprobs": 3},
    RESPONSES: {"include": ["message.output_text.logprobs"], "top_logprobs": 3},
    MESSAGES: {"logprobs": True},
}
# An engine may mix the pieces of two calls.
EVERY_PART = [
    {"reasoning": "Look "},
    {"reasoning": "it up."},
    {"content": "Let me look "},
    {"content": "that up."},
    call(0, '{"city": ', "find"),
    call(1, "", "list"),
    call(0, '"Zürich"}'),
]
ASKED = {"model": "org/scripted", "input": KNOWN}
SAID = {"model": "org/scripted", "messages": user(KNOWN), "max_tokens": 12}


class City(BaseModel):
    city: str


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    home, keys = tmp_path_factory.mktemp("formats"), {"api_keys": "app-key", "reviewer_keys": "reviewer-key"}
    (home / "config.toml").write_text('[profiles.desk]\nmode = "review"\nmin_confidence = 1.0\nreuse = true')
    settings = Settings(home=home, port=servers.free_port(), config=home / "config.toml", auto_calibrate=False, **keys)
    with (
        servers.serving_here(engine := ScriptedEngine(), settings) as server,
        httpx.Client(base_url=server.url, headers={"x-api-key": "app-key"}) as http,
    ):
        yield engine, http, server.openai().responses, anthropic_client(server).messages


@pytest.fixture
def engine(running):
    running[0].say({"content": "Paris"})
    return running[0]


@pytest.fixture
def http(running):
    return running[1]


@pytest.fixture
def responses(running):
    return running[2]


@pytest.fixture
def messages(running):
    return running[3]


def test_a_response_has_reasoning_text_and_calls_streamed_or_not(engine, responses):
    engine.say(*EVERY_PART, finish_reason="tool_calls")
    with responses.stream(**ASKED, tools=TOOLS[RESPONSES]) as stream:
        assert [event.delta for event in stream if event.type == "response.output_text.delta"] == [
            "Let me look ",
            "that up.",
        ]
        streamed = stream.get_final_response()
    for response in (responses.create(**ASKED, tools=TOOLS[RESPONSES]), streamed):
        thought, _, *calls = response.output
        assert (thought.content[0].text, response.output_text) == ("Look it up.", "Let me look that up.")
        found = [(each.call_id, each.name, each.arguments) for each in calls]
        assert found == [("call_0", "find", '{"city": "Zürich"}'), ("call_1", "list", "")]
        assert (response.status, response.knowledge["reason"]) == ("completed", "tool_call")
        assert (response.usage.total_tokens, response.usage.input_tokens_details.cached_tokens) == (16, 4)

    results = [{"type": "function_call_output", "call_id": each.call_id, "output": "Rain."} for each in calls]
    responses.create(model="org/scripted", input=[*user(KNOWN), *response.output, *results])
    assert [message["role"] for message in engine.requests[-1]["messages"]] == ["user", "assistant", "tool", "tool"]


def test_tools_in_a_namespace_and_of_free_text_are_called_under_their_own_names(engine, http, responses):
    note = {"type": "custom", "name": "note", "format": {"type": "grammar", "syntax": "regex", "definition": "[a-z]+"}}
    maps = {"type": "namespace", "name": "maps", "description": "An atlas.", "tools": TOOLS[RESPONSES]}
    tools = [{"type": "web_search"}, note, maps]
    engine.say(call(0, '{"city": "Bern"}', "maps__find"), call(1, '{"input": "go"}', "note"))
    with responses.stream(**ASKED, tools=tools) as stream:
        streamed = stream.get_final_response()
    for response in (responses.create(**ASKED, tools=tools), streamed):
        found, noted = response.output
        assert (found.type, found.namespace, found.name) == ("function_call", "maps", "find")
        assert (noted.type, noted.name, noted.input) == ("custom_tool_call", "note", "go")
    shown = {tool["function"]["name"]: tool["function"]["description"] for tool in engine.requests[-1]["tools"]}
    assert shown == {"note": "The input must match this grammar (regex):\n\n[a-z]+", "maps__find": "An atlas."}
    for event in events_of(http.post(RESPONSES, json=body_for(RESPONSES, stream=True, tools=tools))):
        TypeAdapter(ResponseStreamEvent).validate_python(event)

    results = [{"type": f"{each.type}_output", "call_id": each.call_id, "output": "Done."} for each in response.output]
    responses.create(model="org/scripted", input=[*user(KNOWN), *response.output, *results], tools=tools)
    _, called, *answers = engine.requests[-1]["messages"]
    assert [each["function"] for each in called["tool_calls"]] == [
        {"name": "maps__find", "arguments": '{"city": "Bern"}'},
        {"name": "note", "arguments": '{"input": "go"}'},
    ]
    assert [each["role"] for each in answers] == ["tool", "tool"]


def test_an_offered_web_search_is_left_out_and_the_answer_gets_its_verdict(engine, responses, messages):
    response = responses.create(**ASKED, tools=[{"type": "web_search"}], tool_choice="auto", parallel_tool_calls=True)
    message = messages.create(**SAID, tools=[{"type": "web_search_20250305", "name": "web_search"}])
    assert response.knowledge["confidence"] == message.knowledge["confidence"] > 0
    assert not any("tools" in request or "tool_choice" in request for request in engine.requests[-2:])


def test_an_upstream_that_cannot_count_a_prompt_says_so(engine, messages, monkeypatch):
    with pytest.raises(anthropic.BadRequestError, match="counts only what it kept"):
        messages.count_tokens(model="org/scripted", messages=user("word " * 400))
    monkeypatch.setattr(engine, "_usage", lambda: None)
    with pytest.raises(anthropic.BadRequestError, match="counts no tokens"):
        messages.count_tokens(model="org/scripted", messages=user(KNOWN))


def test_each_sdk_gets_a_request_id_with_a_reply_and_with_an_error(engine, http, responses, messages):
    ids = [responses.create(**ASKED)._request_id, messages.create(**SAID)._request_id]
    with pytest.raises(openai.AuthenticationError) as refused:
        responses.create(**ASKED, extra_headers={"authorization": "Bearer wrong"})
    assert len({each.removeprefix("req_") for each in (*ids, refused.value.request_id)}) == 3
    own, odd = (http.get("/health", headers={"x-request-id": each}).headers["request-id"] for each in ("a-1", "<a>"))
    assert (own, odd[:4]) == ("a-1", "req_")


def test_a_message_has_thinking_text_and_calls_streamed_or_not(engine, messages):
    engine.say(*EVERY_PART)
    with messages.stream(**SAID, tools=TOOLS[MESSAGES]) as stream:
        assert list(stream.text_stream) == ["Let me look ", "that up."]
        streamed = stream.get_final_message()
    for message in (messages.create(**SAID, tools=TOOLS[MESSAGES]), streamed):
        thought, text, *calls = message.content
        assert (thought.thinking, bool(thought.signature), text.text) == ("Look it up.", True, "Let me look that up.")
        found = [(each.id, each.name, each.input) for each in calls]
        assert found == [("call_0", "find", {"city": "Zürich"}), ("call_1", "list", {})]
        counts = message.usage
        assert (counts.input_tokens, counts.cache_read_input_tokens, counts.output_tokens) == (5, 4, 7)
        assert message.stop_reason == "tool_use"

    results = [{"type": "tool_result", "tool_use_id": each.id, "content": "Rain."} for each in calls]
    turns = [*user(KNOWN), {"role": "assistant", "content": message.content}, *user(results)]
    messages.create(**SAID | {"messages": turns})
    assert [message["role"] for message in engine.requests[-1]["messages"]] == ["user", "assistant", "tool", "tool"]


@pytest.mark.parametrize(
    ("path", "whole", "event"), [(RESPONSES, Response, ResponseStreamEvent), (MESSAGES, Message, RawMessageStreamEvent)]
)
def test_every_reply_and_event_is_valid_by_its_sdks_own_types(engine, http, path, whole, event):
    adapter = TypeAdapter(event)
    for script, fields in [
        (EVERY_PART, LOGPROBS[path]),
        ([], {}),
        (EVERY_PART[:4], AS_JSON[path] | {"abstention": NEVER}),
    ]:
        engine.say(*script, finish_reason="length")
        whole.model_validate(http.post(path, json=body_for(path, **fields)).json())
        events = events_of(http.post(path, json=body_for(path, stream=True, **fields)))
        assert len(list(map(adapter.validate_python, events))) >= 3
        if path == RESPONSES:
            assert [each["sequence_number"] for each in events] == list(range(len(events)))


def test_a_reply_that_is_cut_off_says_so_and_half_a_call_cannot_be_run(engine, responses, messages):
    engine.say(call(0, '{"city": "Zü', "find"), finish_reason="length")
    with responses.stream(**ASKED) as stream, messages.stream(**SAID) as other:
        (*_, last), message = stream, other.get_final_message()
    response = last.response
    assert last.type == "response.incomplete"
    found = (response.status, response.incomplete_details.reason, response.output[0].status)
    assert found == ("incomplete", "max_output_tokens", "incomplete")
    assert (message.stop_reason, message.content[0].input) == ("max_tokens", {"invalid_json": '{"city": "Zü'})


def test_only_a_delivered_message_names_its_stop_sequence(engine, messages):
    engine.say({"content": "Paris"}, stop_reason="END")
    delivered, withheld = (messages.create(**SAID, extra_body={"abstention": each}) for each in (None, NEVER))
    assert (delivered.stop_reason, delivered.stop_sequence) == ("stop_sequence", "END")
    assert (withheld.stop_reason, withheld.stop_sequence, withheld.content[0].text) == ("end_turn", None, "Not sure.")


def test_withheld_json_is_a_refusal_that_no_sdk_tries_to_parse(engine, responses, messages):
    engine.say({"content": '{"city": "Paris"}'})
    never = {"extra_body": {"abstention": NEVER}}
    with responses.stream(**ASKED, text_format=City, **never) as stream:
        for response in (stream.get_final_response(), responses.parse(**ASKED, text_format=City, **never)):
            assert (response.output_parsed, response.output[0].content[0].refusal) == (None, "Not sure.")
    with messages.stream(**SAID, output_format=City, **never) as stream:
        for message in (stream.get_final_message(), messages.parse(**SAID, output_format=City, **never)):
            found = (message.content, message.stop_reason, message.stop_details.explanation)
            assert found == ([], "refusal", "Not sure.")
    messages.create(**SAID | {"messages": [*user(KNOWN), {"role": "assistant", "content": []}, *user("Guess.")]})
    assert [turn["content"] for turn in engine.requests[-1]["messages"]] == [KNOWN, "", "Guess."]


def test_logprobs_are_those_that_were_asked_for(engine, responses):
    engine.say({"content": "Pa"}, {"content": "ris"})
    assert responses.create(**ASKED).output[0].content[0].logprobs == []
    entries = responses.create(**ASKED, **LOGPROBS[RESPONSES]).output[0].content[0].logprobs
    assert [(entry.token, len(entry.top_logprobs)) for entry in entries] == [("Pa", 3), ("ris", 3)]


def test_a_sentences_support_points_into_the_callers_own_messages(engine, messages, monkeypatch):
    monkeypatch.setattr(Preparer, "encoders", lambda *_: ScriptedEncoders())
    fact = "The fee for a late return is 4 euros."
    engine.say({"content": fact})
    document = {"type": "document", "title": "Fees", "source": {"type": "text", "data": f"We open at nine. {fact}"}}
    question = user([document, {"type": "text", "text": "What is the fee for a late return?"}])
    options = {"system": "Be brief.", "extra_body": {"abstention": {"sentences": True}}}
    knowledge = messages.create(**SAID | {"messages": question}, **options).knowledge
    support = knowledge["sentences"][0]["support"]
    assert (knowledge["task"], support["message"], support["text"]) == ("grounded", 0, fact)


def test_a_persons_answer_is_reused_in_each_format_but_only_for_its_own_user(engine, http, responses, messages):
    desk = {"extra_body": {"abstention": {"profile": "desk"}}}
    review_id = responses.create(**ASKED, user="ann", **desk).knowledge["review_id"]
    decision = {"json": {"correct": False, "answer": "Lyon"}, "headers": {"x-api-key": "reviewer-key"}}
    http.post(f"/v1/reviews/{review_id}/resolve", **decision).raise_for_status()
    with responses.stream(**ASKED, user="ann", **desk) as stream:
        response = stream.get_final_response()
    assert (response.output_text, response.knowledge["action"], response.id[:5]) == ("Lyon", "reused", "resp_")
    own, others = (messages.create(**SAID, metadata={"user_id": name}, **desk) for name in ("ann", "bo"))
    assert (own.content[0].text, own.knowledge["review_id"]) == ("Lyon", review_id)
    assert others.knowledge["action"] == "sent_to_review"


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
def test_mode_off_adds_nothing(engine, http, path):
    for stream in (False, True):
        response = http.post(path, json=body_for(path, abstention={"mode": "off"}, stream=stream))
        assert ("Paris" in response.text, "know" in response.text + str(response.headers)) == (True, False)


def test_a_stream_that_breaks_raises_in_each_sdk(engine, http, responses, messages):
    engine.say({"content": "Pa"}, EngineError("The engine broke"))
    with pytest.raises(openai.APIError, match="The engine broke"):
        list(responses.create(**ASKED, stream=True))
    with pytest.raises(anthropic.APIStatusError, match="The engine broke"):
        list(messages.create(**SAID, stream=True))
    failed = events_of(http.post(RESPONSES, json=body_for(RESPONSES, stream=True)))[-1]
    assert (failed["type"], failed["response"]["error"]["message"]) == ("response.failed", "The engine broke")


@pytest.mark.parametrize(
    ("sent", "status", "kind"),
    [
        ({"content": "{"}, 400, "invalid_request_error"),
        ({"json": body_for(MESSAGES, abstention={"mode": "loud"})}, 400, "invalid_request_error"),
        ({"json": body_for(MESSAGES), "headers": {"x-api-key": "wrong"}}, 401, "authentication_error"),
        ({"json": body_for(MESSAGES, abstention={"release": "base"})}, 403, "permission_error"),
        ({"content": b" " * (2**24 + 1)}, 413, "request_too_large"),
    ],
    ids=["syntax", "option", "key", "role", "size"],
)
def test_each_api_has_its_own_shape_of_error(http, sent, status, kind):
    response = http.post(MESSAGES, **sent)
    assert (response.status_code, response.json()["type"], response.json()["error"]["type"]) == (status, "error", kind)
    assert http.post(RESPONSES, **sent).json().keys() == {"error"}


@pytest.mark.parametrize("stream", [False, True])
def test_an_engines_refusal_is_a_400_that_names_the_callers_own_field(engine, http, stream):
    engine.say(RequestError("This engine has no response_format", param="response_format"))
    for path, name in ((RESPONSES, "text.format"), (MESSAGES, "output_config.format")):
        response = http.post(path, json=body_for(path, stream=stream, **AS_JSON[path]))
        error = response.json()["error"]
        assert (response.status_code, error["param"], error["message"]) == (400, name, f"This engine has no {name}")


def secret_script(rng, secret, shape):
    """A draft that has the secret in every place that its shape has, each time in one piece."""
    thoughts = [{rng.choice(["reasoning", "reasoning_content"]): f"Is it {secret}?"}] * rng.randint(0, 2)
    if shape == "call":
        return [*thoughts, {"content": f"{secret} it is."}, call(0, "", "find"), call(0, json.dumps({"city": secret}))]
    if shape == "json":
        return [*thoughts, *({"content": text} for text in ('{"', secret, '": "', secret, '"}'))]
    inline = [f"<think>{secret}</think>"] * rng.randint(0, 1)
    return [*thoughts, *({"content": text} for text in (*inline, "It is ", secret, ". Or ", secret, " 7."))]


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
def test_nothing_of_a_withheld_answer_leaves_in_any_format(engine, http, path):
    rng, withheld = random.Random(path), 0
    for _ in range(60):
        secret, shape = f"Zq{rng.getrandbits(48):x}", rng.choice(["text", "text", "json", "call"])
        script, breaks = secret_script(rng, secret, shape), rng.random() < 0.15
        script[rng.randint(1, len(script)) if breaks else len(script) :] = [EngineError("It broke")] * breaks
        engine.say(*script, finish_reason=rng.choice(["stop", "length"]), stop_reason=secret, token_ids=[secret])
        options = {"mode": rng.choice(["abstain", "review"]), "min_confidence": 1, "calls": "judge"}
        options |= rng.choice([{}, {"sentences": True}, {"meta": False}, {"task": "choice"}])
        if shape != "call" and rng.random() < 0.2:
            options = {"mode": "abstain", "min_confidence": 1, "decide": "early"}
        fields = {"text": {}, "json": AS_JSON[path], "call": {"tools": TOOLS[path]}}[shape]
        body = body_for(path, stream=rng.random() < 0.6, **fields, **rng.choice([{}, LOGPROBS[path]]))

        response = http.post(path, json=body | {"abstention": options})
        seen = response.text + str(response.headers)
        assert secret not in seen, (body, options)
        assert str(list(secret.encode()))[1:-1].replace(" ", "") not in seen
        assert breaks or '"abstained"' in seen or '"sent_to_review"' in seen
        withheld += not breaks
        if not breaks:
            assert secret in http.post(path, json=body).text
    assert withheld > 40
