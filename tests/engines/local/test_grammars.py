"""A model with random weights writes only what its grammar allows."""

import json
import math
from contextlib import closing

import jsonschema_rs
import pytest

from knowsvc.chat.draft import Draft
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import RequestError
from knowsvc.settings import Settings
from tests.support.chat import request
from tests.support.tiny import TEMPLATE

# With no white space to write, a random model soon comes to an end.
TERSE = {"x-guidance": {"whitespace_flexible": False}}
SIZE = {"type": "object", "$defs": {"size": {"enum": ["s", "xl"]}}, "properties": {"size": {"$ref": "#/$defs/size"}}}
SIZE |= {"required": ["size"], "additionalProperties": False}
TOOLS = [
    {"type": "function", "function": {"name": "fit", "parameters": SIZE}},
    {"type": "function", "function": {"name": "stop"}},
]


def as_json(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "it", "schema": schema}}}


def named(name):
    return {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": name}}}


@pytest.fixture(scope="module")
def engine(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        yield engine


async def choices(engine, **fields):
    return (await engine.complete(request(**{"n": 4, "temperature": 1, "seed": 0, "max_tokens": 200} | fields)))[
        "choices"
    ]


async def test_every_sample_keeps_to_its_schema(engine):
    for choice in await choices(engine, **as_json(SIZE | TERSE)):
        assert choice["finish_reason"] == "stop"
        assert jsonschema_rs.is_valid(SIZE, json.loads(choice["message"]["content"]))


async def test_a_model_that_is_shown_no_tools_answers_and_one_that_could_call_freely_is_refused(engine, monkeypatch):
    offered, plain = await choices(engine, tools=TOOLS, max_tokens=5), await choices(engine, max_tokens=5)
    assert offered == plain

    monkeypatch.setattr(engine.tokenizer, "chat_template", "{{ tools | length }}" + TEMPLATE)
    for asking in (engine.complete, engine.check_length):
        with pytest.raises(RequestError, match="Set tool_choice to 'required'"):
            await asking(request(tools=TOOLS))
    assert (await engine.score_reply(request(tools=TOOLS), "Yes", 0)).entries


async def test_the_logprobs_are_those_among_the_allowed_tokens(engine):
    labels = ["yes", "yes, but", "no"]
    for choice in await choices(engine, structured_outputs={"choice": labels}, logprobs=True, top_logprobs=20):
        assert choice["message"]["content"] in labels
        for entry in choice["logprobs"]["content"]:
            assert sum(math.exp(top["logprob"]) for top in entry["top_logprobs"]) == pytest.approx(1)


@pytest.mark.parametrize(("choice", "finish"), [(named("fit"), "stop"), ({"tool_choice": "required"}, "tool_calls")])
async def test_a_named_or_required_tool_is_called_whole_and_in_a_stream(engine, choice, finish):
    body = request(tools=TOOLS, parallel_tool_calls=False, temperature=1, seed=1, max_tokens=400) | choice
    (whole,), streamed = (await engine.complete(body))["choices"], Draft()
    async for chunk in engine.stream(body):
        streamed.add(chunk["choices"][0])
    (call,) = whole["message"]["tool_calls"]
    assert (whole["message"]["content"], whole["finish_reason"], streamed.content) == (None, finish, "")
    assert [each["function"] for each in streamed.tool_calls] == [call["function"]]
    schema = {"fit": SIZE, "stop": {"const": {}}}[call["function"]["name"]]
    assert jsonschema_rs.is_valid(schema, json.loads(call["function"]["arguments"]))


@pytest.mark.parametrize("limit", range(1, 30, 4))
async def test_required_calls_can_be_cut_off_anywhere(engine, limit):
    for choice in await choices(engine, tools=TOOLS[:1], tool_choice="required", max_tokens=limit):
        assert choice["finish_reason"] == "length"
        assert {call["function"]["name"] for call in choice["message"].get("tool_calls", ())} <= {"fit"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (named("other"), "not among the tools"),
        ({"tool_choice": "required"}, "needs tools"),
        ({"tools": [{"type": "function"}], "tool_choice": "required"}, "tools.0.function"),
        ({"response_format": {"type": "json_schema"}}, "needs a json_schema"),
        ({"structured_outputs": {"choice": []}}, "structured_outputs.choice"),
        ({"structured_outputs": {"choice": ["a"]}} | as_json({}), "not both"),
        (as_json({"type": "integer", "minimum": 2, "maximum": 1}), "cannot follow this grammar"),
        (as_json({"$ref": "http://127.0.0.1:9/schema.json"}), "cannot follow this grammar"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"function": {"arguments": "{"}}]}]}, "arguments are JSON"),
    ],
)
async def test_a_grammar_that_cannot_be_followed_is_refused_with_its_cause(engine, fields, cause):
    with pytest.raises(RequestError, match=cause):
        await engine.complete(request() | fields)
