"""Verdicts on JSON and on calls that a scripted engine gives, under the head for a model that nobody has calibrated."""

import json
import threading
from contextlib import closing

import pytest

from knowsvc.core import verdicts
from knowsvc.core.service import Service
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.settings import Settings
from tests.support.chat import complete, request, stream
from tests.support.drafts import call, entries

NOTE = "Ana Souza ordered 3 lamps on 5 March 2024."
ANY_JSON = {"response_format": {"type": "json_object"}}
PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
CANCEL = {"name": "cancel_order", "description": "Cancel an order.", "parameters": PARAMETERS}
TOOLS = {"tools": [{"type": "function", "function": CANCEL}]}
CALL = call("cancel_order", '{"order_id": "48213"}')
SPELLED = '<call>{"name": "cancel_order", "arguments": {"order_id": "48213"}}</call>'
JUDGE = {"mode": "abstain", "calls": "judge"}


@pytest.fixture
def service(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        yield Service(engine, Settings(model=tiny))


def script(service, spelled, calls=(), finish="stop", doubts=()):
    async def whole(_):
        message = {"content": None, "tool_calls": calls} if calls else {"content": spelled}
        logprobs = {"content": entries(spelled, doubts)}
        return {"choices": [{"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish}]}

    async def pieces(_):
        (choice,) = (await whole(None))["choices"]
        yield {"choices": [{"index": 0, "delta": choice["message"], "logprobs": choice["logprobs"]}]}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}

    service.engine.complete, service.engine.stream = whole, pieces


async def choice_of(service, question, **fields):
    return (await complete(service, request(question, **fields)))["choices"][0]


def lowest(knowledge):
    return min(knowledge["fields"], key=lambda field: field["confidence"])


@pytest.mark.parametrize("invented", [{"date": "2024-06-11"}, {"customer": "Eva Lind"}, {"count": 8}])
async def test_a_value_that_the_text_does_not_hold_is_lowest_and_the_whole_is_not_known(service, invented):
    right = {"customer": "Ana Souza", "count": 3, "date": "2024-03-05"}
    script(service, json.dumps(right))
    assert (await choice_of(service, NOTE, **ANY_JSON))["knowledge"]["knows"] is True
    script(service, json.dumps(right | invented))
    knowledge = (await choice_of(service, NOTE, **ANY_JSON))["knowledge"]
    assert (knowledge["task"], knowledge["knows"], knowledge["calibrated"]) == ("fields", False, False)
    assert lowest(knowledge)["path"] == f"/{min(invented)}"
    assert knowledge["confidence"] <= lowest(knowledge)["confidence"]


async def test_doubt_about_a_value_counts_and_doubt_about_a_name_or_a_comma_does_not(service):
    async def confidence(*doubts):
        script(service, '{"who": "Ana", "n": 3}', doubts=doubts)
        return (await choice_of(service, NOTE, **ANY_JSON))["knowledge"]["confidence"]

    assert await confidence("who", ",", "{") == await confidence() > await confidence("Ana")


@pytest.mark.parametrize("task", [None, "grounded"])
async def test_json_that_is_cut_off_is_withheld_whichever_task_is_named(service, task):
    script(service, '{"customer": "Ana', finish="length")
    choice = await choice_of(
        service, NOTE, abstention={"mode": "abstain", "min_confidence": 0, "task": task}, **ANY_JSON
    )
    assert (choice["knowledge"]["reason"], choice["knowledge"]["action"]) == ("incomplete", "abstained")


async def test_calls_are_delivered_unscored_unless_they_are_judged(service):
    script(service, SPELLED, [CALL])
    choice = await choice_of(service, "Cancel my order", abstention=True, **TOOLS)
    assert (choice["message"]["tool_calls"], choice["knowledge"]["reason"]) == ([CALL], "tool_call")
    assert "fields" not in choice["knowledge"]


async def test_a_guessed_argument_is_lowest_and_a_given_one_is_delivered(service):
    script(service, SPELLED, [CALL])
    given = await choice_of(service, "Cancel my order 48213", abstention=JUDGE, **TOOLS)
    assert (given["message"]["tool_calls"], given["knowledge"]["knows"]) == ([CALL], True)
    guessed = (await choice_of(service, "Cancel my order", abstention=JUDGE | {"mode": "flag"}, **TOOLS))["knowledge"]
    assert [field["path"] for field in guessed["fields"]] == ["/0/name", "/0/arguments/order_id"]
    assert (guessed["knows"], lowest(guessed)["path"]) == (False, "/0/arguments/order_id")


@pytest.mark.parametrize(("doubts", "knows"), [([], True), (["GBP"], False)])
async def test_an_argument_in_the_tools_own_terms_passes_only_if_the_model_is_sure(service, doubts, knows):
    rate = {"name": "rate", "description": "Get a currency's rate.", "parameters": {"properties": {"code": {}}}}
    arguments, tools = '{"code": "GBP"}', [{"type": "function", "function": rate}]
    script(
        service, f'<call>{{"name": "rate", "arguments": {arguments}}}</call>', [call("rate", arguments)], doubts=doubts
    )
    choice = await choice_of(service, "What is the rate of the pound?", abstention=JUDGE, tools=tools)
    assert choice["knowledge"]["knows"] is knows


async def test_doubt_in_a_thought_is_not_held_against_the_call_after_it(service):
    confidences = []
    for doubts in ([], ["Perhaps"]):
        script(service, f"<think>Perhaps I should.</think>{SPELLED}", [CALL], doubts=doubts)
        choice = await choice_of(service, "Cancel my order 48213", abstention=JUDGE, **TOOLS)
        confidences.append(choice["knowledge"]["confidence"])
    assert confidences[0] == confidences[1] > 0.5


async def test_a_value_from_a_tools_result_is_no_guess(service):
    script(service, SPELLED, [CALL])
    looked_up = [
        {"role": "assistant", "tool_calls": [call("find", "{}")]},
        {"role": "tool", "content": '{"id": 48213}'},
    ]
    messages = [{"role": "user", "content": "Cancel my order"}, *looked_up]
    assert (await choice_of(service, messages, abstention=JUDGE, **TOOLS))["knowledge"]["knows"] is True


@pytest.mark.parametrize(
    ("spelled", "calls", "finish"), [(SPELLED, [CALL], "stop"), (SPELLED[:-12], [], "length"), (SPELLED, [], "stop")]
)
async def test_no_part_of_a_held_call_is_sent(service, spelled, calls, finish):
    script(service, spelled, calls, finish)
    body = request("Cancel my order", abstention=JUDGE, logprobs=True, **TOOLS)
    whole = await complete(service, body)
    knowledge = whole["choices"][0]["knowledge"]
    assert (knowledge["action"], knowledge["fields"], knowledge["reason"]) == (
        "abstained",
        [],
        None if calls else "incomplete",
    )
    sent = json.dumps([whole, [chunk async for chunk in stream(service, body | {"stream": True})]])
    assert not any(secret in sent for secret in ('"4821', "cancel_order", "order_id"))


async def test_a_text_beside_judged_tools_keeps_its_own_task_and_the_meta_pass_sees_the_tools(service):
    asked, score_next = [], service.engine.score_next
    service.engine.score_next = lambda body, groups: asked.append(body) or score_next(body, groups)
    script(service, "Paris is the capital.")
    assert (await choice_of(service, "The capital of France?", abstention=JUDGE, **TOOLS))["knowledge"][
        "task"
    ] == "recall"
    assert [(body["tools"], body["tool_choice"]) for body in asked] == [(TOOLS["tools"], "none")]


async def test_a_hedge_leaves_a_call_as_it_is(service):
    script(service, SPELLED, [CALL])
    choice = await choice_of(service, "Cancel my order", abstention=JUDGE | {"mode": "hedge"}, **TOOLS)
    assert (choice["message"]["content"], choice["knowledge"]["action"]) == (None, "answered")


async def test_five_thousand_leaves_are_scored_off_the_event_loop(service, monkeypatch):
    threads, judge = [], verdicts.judge
    monkeypatch.setattr(verdicts, "judge", lambda *all_: threads.append(threading.current_thread()) or judge(*all_))
    script(service, json.dumps(list(range(5000)), separators=",:"))
    assert len((await choice_of(service, NOTE, **ANY_JSON))["knowledge"]["fields"]) == 5000
    assert threads != [] == [each for each in threads if each is threading.current_thread()]
