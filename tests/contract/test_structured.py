"""JSON, choices and judged calls from a real model, on each engine."""

import json

import pytest

from tests.contract.test_examples import printed, started
from tests.support.chat import create, request, user
from tests.support.engines import on_one_engine
from tests.support.reviewing import act, get

TEXT = {"type": "string"}
ORDER = {"type": "object", "properties": {"customer": TEXT, "date": TEXT | {"pattern": r"^20\d\d-\d\d-\d\d$"}}}
ORDER |= {"required": ["customer", "date"], "additionalProperties": False}
AS_ORDER = {"response_format": {"type": "json_schema", "json_schema": {"name": "order", "schema": ORDER}}}
NOTE = "Extract customer and date as JSON.\n\nThe customer Ana Souza ordered a lamp."
PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string", "pattern": r"^\d{5}$"}}}
PARAMETERS |= {"required": ["order_id"], "additionalProperties": False}
TOOLS = [{"type": "function", "function": {"name": "cancel_order", "strict": True, "parameters": PARAMETERS}}]
NAMED = {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "cancel_order"}}, "max_tokens": 64}


def lowest(knowledge):
    return min(knowledge["fields"], key=lambda field: field["confidence"])["path"]


def test_an_invented_date_is_the_lowest_field_and_the_whole_is_not_known(server):
    choice = create(server, NOTE, max_tokens=48, **AS_ORDER).choices[0]
    knowledge = choice.knowledge
    assert json.loads(choice.message.content)["customer"] == "Ana Souza"
    assert (knowledge["task"], knowledge["calibration"], knowledge["knows"]) == ("fields", None, False)
    assert [field["path"] for field in knowledge["fields"]] == ["/customer", "/date"]
    assert lowest(knowledge) == "/date"


@on_one_engine
def test_json_that_is_cut_off_is_incomplete(server):
    knowledge = create(server, NOTE, {"min_confidence": 0}, max_tokens=4, **AS_ORDER).choices[0].knowledge
    assert (knowledge["knows"], knowledge["reason"], knowledge["fields"]) == (False, "incomplete", [])


def test_a_grammars_choices_each_get_a_probability(server):
    labels, question = ["card", "card_lost", "card_fee"], "Which label fits?\n\nI have lost my card."
    choice = create(server, question, extra={"structured_outputs": {"choice": labels}}).choices[0]
    found = {option["label"]: option["probability"] for option in choice.knowledge["options"]}
    assert choice.message.content in labels
    assert (choice.knowledge["task"], choice.knowledge["calibration"], set(found)) == ("choice", "shipped", set(labels))
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert sum(found.values()) == pytest.approx(1)
    assert len(set(found.values())) > 1


def test_a_streamed_call_gets_the_verdict_of_a_whole_one(server):
    question, judged = "Please cancel my order.", {"calls": "judge"}
    whole = create(server, question, judged, **NAMED).choices[0].knowledge
    *_, last = create(server, question, judged, stream=True, **NAMED)
    assert (whole["knows"], lowest(whole)) == (False, "/0/arguments/order_id")
    assert last.choices[0].knowledge["confidence"] == pytest.approx(whole["confidence"], abs=0.01)


def test_a_required_call_is_held_for_review_with_its_fields(server):
    required = {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False, "max_tokens": 48}
    chunks = list(
        create(server, "Please cancel my order.", {"mode": "review", "calls": "judge"}, stream=True, **required)
    )
    assert not any(chunk.choices[0].delta.tool_calls for chunk in chunks)
    knowledge = chunks[-1].choices[0].knowledge
    assert (knowledge["action"], knowledge["fields"], chunks[-1].choices[0].finish_reason) == (
        "sent_to_review",
        [],
        "stop",
    )
    item = get(server, f"/v1/reviews/{knowledge['review_id']}")
    assert item["messages"] == user("Please cancel my order.")
    assert item["draft_tool_calls"][0]["function"]["name"] == "cancel_order"
    act(server, item["id"], "resolve", correct=False, answer="Which order?")


def test_no_reasoning_effort_is_accepted(server):
    assert "Paris" in create(server, reasoning_effort="none").choices[0].message.content


@pytest.mark.vllm
def test_an_agent_runs_a_given_call_and_never_a_guessed_one(vllm_server):
    questions = "Please cancel order 48213.", "Please cancel my order."
    ran, *_, held = lines = printed(started(vllm_server, "an_agent.py", "--must-call", *questions))
    assert [line for line in lines if line.startswith("cancelled:")] == [ran] == ["cancelled: 48213"]
    assert held.startswith("agent: I don't want to guess")


@on_one_engine
def test_a_label_has_the_same_confidence_when_it_is_served_and_when_it_is_scored(server):
    question = "Is this review positive or negative? Answer with one word.\n\nCold soup, but good bread."
    body = request(question, structured_outputs={"choice": ["Positive", "Negative"]})
    (served,) = server.http("POST", "/v1/chat/completions", json=body).json()["choices"]
    scored = server.http("POST", "/v1/replies/score", json=body | {"response": served["message"]["content"]}).json()
    assert scored["knowledge"]["confidence"] == pytest.approx(served["knowledge"]["confidence"], abs=0.02)
