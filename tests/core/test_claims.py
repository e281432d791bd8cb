"""Each claim's own verdict, and the reader's part in it. The engine and the encoders say what they are told to."""

import json
import subprocess
import sys

import pytest

from knowsvc.calibration.heads import sigmoid
from knowsvc.calibration.joining import USUAL_EXPONENT, joined
from knowsvc.common import telemetry
from knowsvc.core.service import Service
from knowsvc.core.warming import load_encoders
from knowsvc.errors import EngineError, RequestError
from knowsvc.settings import Settings
from knowsvc.signals import excerpts
from knowsvc.signals.base import MOST_READ
from knowsvc.signals.leaves import ARGUMENT_CEILING
from tests.support import chat, servers
from tests.support.chat import request
from tests.support.encoders import CONTRADICTED, ENTAILED, ScriptedEncoders, calibrate, head
from tests.support.scripted import ScriptedEngine, call

RETURNS, FEE, HOURS = "Items can be returned within 30 days.", "A return costs 4 euros.", "The shop opens at nine."
DOCUMENTS = [{"text": HOURS}, {"text": f"{RETURNS} {FEE}"}]
WRONG_FEE, INVENTED = "A return costs 9 euros.", "Gift wrapping is free for all members."
HEADS = [
    head("grounded", "reader shape tokens exact", -3, reader_log_odds=1),
    head("grounded", "reader shape exact", -4, reader_log_odds=1),
    head("grounded", "shape tokens exact", 1),
    head("recall", "shape tokens", -1),
    head("choice", "shape tokens", 2),
    head("reasoning", "shape tokens", 3),
    head("fields", "tokens leaves", 3, structured=True, leaf_stray=-5),
]
BORNE_OUT, WITHOUT_READER = sigmoid(5), sigmoid(1)


@pytest.fixture
def service():
    service = Service(ScriptedEngine(), Settings())
    calibrate(service, *HEADS)
    return service


@pytest.fixture(autouse=True)
def encoders(service):
    encoders = ScriptedEncoders().serve(service)
    encoders.says[WRONG_FEE] = CONTRADICTED
    return encoders


async def verdict(service, reply, question="Can I return it?", options=(), **fields):
    service.engine.say(*({"content": " " * bool(at) + word} for at, word in enumerate(reply.split(" "))))
    body = request(question, abstention={"sentences": True, **dict(options)}, **fields)
    return (await chat.complete(service, body))["choices"][0]["knowledge"]


def each(knowledge, name):
    return [part[name] for part in knowledge.get("sentences") or knowledge["fields"]]


def quoted(support):
    return support and DOCUMENTS[support["document"]]["text"][support["start"] : support["end"]]


async def test_each_claim_has_its_own_confidence_support_and_problem(service):
    knowledge = await verdict(service, f"{RETURNS} {WRONG_FEE} {INVENTED} {HOURS}", documents=DOCUMENTS)
    assert each(knowledge, "confidence") == pytest.approx([BORNE_OUT, sigmoid(-11), sigmoid(-3), BORNE_OUT])
    assert list(map(quoted, each(knowledge, "support"))) == [RETURNS, None, None, HOURS]
    assert each(knowledge, "problem") == [None, "contradicted", "unsupported", None]
    assert knowledge["confidence"] == joined(each(knowledge, "confidence"), USUAL_EXPONENT)
    assert (knowledge["signals"]["claims"], knowledge["signals"]["reader_log_odds"]) == (4, pytest.approx(-8))


async def test_a_problem_says_why_a_claim_is_below_the_requests_own_threshold(service):
    reply = f"{RETURNS} {WRONG_FEE}"
    lax, strict = [await verdict(service, reply, options={"min_confidence": at}, documents=DOCUMENTS) for at in (0, 1)]
    assert (each(lax, "problem"), each(strict, "problem")) == ([None, None], ["uncertain", "contradicted"])


async def test_a_withheld_reply_names_no_place_in_the_sources(service):
    knowledge = await verdict(service, f"{RETURNS} {WRONG_FEE}", options={"mode": "abstain"}, documents=DOCUMENTS)
    assert (knowledge["action"], knowledge["sentences"]) == ("abstained", [])


@pytest.mark.parametrize(
    ("task", "question", "answer", "bias"),
    [
        ("choice", "Which is a metal?\nA. wool\nB. copper", "The answer is copper.", 2),
        ("reasoning", "What is 12 * 3?", "That makes 36.", 3),
    ],
)
async def test_the_sentences_around_an_option_or_a_sum_have_the_head_of_their_own_task(
    service, task, question, answer, bias
):
    alone = await verdict(service, f"Metals never rust. {answer}", question, {"task": task})
    assert each(alone, "confidence") == pytest.approx([sigmoid(-1), sigmoid(bias)])
    assert (alone["task"], alone["knows"]) == (task, False)
    sourced = await verdict(service, f"{HOURS} {answer}", question, {"task": task}, documents=DOCUMENTS)
    assert each(sourced, "confidence") == pytest.approx([BORNE_OUT, sigmoid(bias)])
    assert list(map(quoted, each(sourced, "support"))) == [HOURS, None]


async def test_a_reply_is_calibrated_only_if_the_head_of_each_claim_is(service):
    calibrate(service, head("reasoning", "shape tokens", 3).model_copy(update={"covers": ()}))
    knowledge = await verdict(service, "Metals never rust. That makes 36.", "What is 12 * 3?", {"task": "reasoning"})
    assert (knowledge["calibration"], knowledge["calibrated"]) == (None, False)
    assert (await verdict(service, "That makes 36.", "What is 12 * 3?", {"task": "reasoning"}))["calibration"] == "own"


async def test_a_field_names_the_sentence_that_holds_its_value(service):
    reply = json.dumps({"days": 30, "fee": 7, "note": None})
    knowledge = await verdict(service, reply, documents=DOCUMENTS, response_format={"type": "json_object"})
    assert each(knowledge, "confidence") == pytest.approx([sigmoid(3), sigmoid(-2), sigmoid(3)])
    assert list(map(quoted, each(knowledge, "support"))) == [RETURNS, None, None]
    assert each(knowledge, "problem") == [None, "unsupported", None]


async def test_a_bare_answer_is_read_with_its_question(service, encoders):
    await verdict(service, "Yes.", documents=DOCUMENTS)
    ((premise, hypothesis),) = encoders.pairs
    assert RETURNS in premise and hypothesis == "Can I return it? Yes."


async def test_what_is_past_the_readers_budget_is_judged_without_it_and_never_called_supported(service, encoders):
    claims = [f"Items can be returned within 30 days at door {number}." for number in range(MOST_READ + 2)]
    encoders.says |= dict.fromkeys(claims, ENTAILED)
    knowledge = await verdict(service, " ".join(claims), documents=DOCUMENTS)
    assert len(encoders.pairs) == MOST_READ
    assert each(knowledge, "confidence") == pytest.approx([BORNE_OUT] * MOST_READ + [WITHOUT_READER] * 2)
    assert list(map(quoted, each(knowledge, "support"))) == [RETURNS] * MOST_READ + [None] * 2


async def test_a_reader_that_fails_costs_no_answer_and_is_counted(service, encoders):
    encoders.fault, before = EngineError("Out of memory"), telemetry.reader_failures._value.get()
    knowledge = await verdict(service, RETURNS, documents=DOCUMENTS)
    assert (knowledge["reason"], knowledge["confidence"]) == (None, WITHOUT_READER)
    assert knowledge["signals"]["pass_failed"] == knowledge["signals"]["reader_failed"] == 1
    assert each(knowledge, "support") == [None]
    assert telemetry.reader_failures._value.get() == before + 1


async def test_check_false_turns_off_the_reader_and_the_check_pass(service, encoders):
    calibrate(service, *HEADS, head("grounded", "reader shape tokens exact claim_check", 2))
    assert (await verdict(service, RETURNS, documents=DOCUMENTS))["confidence"] == sigmoid(2)
    encoders.pairs.clear()
    knowledge = await verdict(service, RETURNS, options={"check": False}, documents=DOCUMENTS)
    assert (knowledge["confidence"], encoders.pairs) == (WITHOUT_READER, [])
    assert not {"check_yes", "pass_failed"} & knowledge["signals"].keys()


async def test_the_check_pass_puts_each_claim_to_the_model(service):
    asked, score_next = [], service.engine.score_next
    service.engine.score_next = lambda body, groups: asked.append(body) or score_next(body, groups)
    await verdict(service, f"{RETURNS} {INVENTED}", options={"check": True, "meta": False}, documents=DOCUMENTS)
    texts = [body["messages"][-1]["content"] for body in asked]
    assert [(RETURNS in text, INVENTED in text) for text in texts] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("reader", "confidence", "warning"),
    [
        ("/models/reader", BORNE_OUT, ""),
        ("acme/another", WITHOUT_READER, "not fitted with the reader acme/another"),
        (None, WITHOUT_READER, "KNOWSVC_READER is none"),
    ],
)
async def test_only_the_calibrations_own_reader_is_weighed_and_the_start_says_so(
    service, encoders, caplog, reader, confidence, warning
):
    encoders.reader = reader
    await load_encoders(encoders, service.releases.active.calibration)
    warnings = [line for line in caplog.messages if "KNOWSVC_ENCODER" not in line and "Loading" not in line]
    assert [warning in line for line in warnings] == [True] * bool(warning)
    assert (await verdict(service, RETURNS, documents=DOCUMENTS))["confidence"] == pytest.approx(confidence)


async def test_where_the_engine_cannot_score_the_reader_alone_judges_a_reply_from_sources(service, encoders):
    body = request("Can I return it?", documents=DOCUMENTS)
    right, wrong = [await chat.score(service, body, reply) for reply in (RETURNS, WRONG_FEE)]
    assert (right.confidence, wrong.confidence) == pytest.approx((sigmoid(4), sigmoid(-12)))
    for unread in (request(), body | {"abstention": {"check": False}}):
        with pytest.raises(RequestError, match="can score a reply"):
            await chat.score(service, unread, RETURNS)
    encoders.fault = EngineError("Out of memory")
    failed = await chat.score(service, body, RETURNS)
    assert (failed.reason, failed.knows, failed.confidence) == ("reader_failed", False, None)


async def test_the_choices_of_a_request_read_its_sources_once(service, monkeypatch):
    read, spans, complete = [], excerpts._spans, service.engine.complete
    monkeypatch.setattr(excerpts, "_spans", lambda text: read.append(text) or spans(text))

    async def four(body):
        reply = await complete(body)
        return reply | {"choices": [reply["choices"][0] | {"index": index} for index in range(4)]}

    service.engine.complete = four
    reply = await chat.complete(service, request(documents=[{"text": "No other test has this source."}], n=4))
    assert (len(reply["choices"]), len(read)) == (4, 1)


SERVING = """
import asyncio, sys
import knowsvc.entrypoints.api.app
from tests.core.test_claims import *

service = Service(ScriptedEngine(), Settings())
calibrate(service, *HEADS)
ScriptedEncoders().serve(service)
for reply, task in ((RETURNS, "grounded"), ("It is 36.", "reasoning"), ("B", "choice"), ('{"a": 1}', "fields")):
    options = {"task": task, "mode": "hedge", "min_confidence": 1, "samples": 4, "check": True}
    assert asyncio.run(verdict(service, reply, "Which?\\nA. one\\nB. two", options, documents=DOCUMENTS))["confidence"]
print([name for name in sys.modules if "word_rules" in name])
"""


def test_no_request_under_a_new_calibration_loads_the_word_rules():
    done = subprocess.run([sys.executable, "-c", SERVING], capture_output=True, text=True, cwd=servers.ROOT)
    assert done.stdout == "[]\n", done.stderr


ORDERS = "Keep order 48213. Cancel order 48977."
CANCEL = {"name": "cancel_order", "parameters": {"type": "object", "properties": {"order_id": {}, "reason": {}}}}


async def called(service, *arguments):
    calls = (call(at, json.dumps(each), "cancel_order") for at, each in enumerate(arguments))
    service.engine.say(*calls, finish_reason="tool_calls")
    body = request(ORDERS, tools=[{"type": "function", "function": CANCEL}], abstention={"calls": "judge"})
    knowledge = (await chat.complete(service, body))["choices"][0]["knowledge"]
    return {field["path"]: field for field in knowledge["fields"]}


async def test_an_argument_that_the_request_contradicts_or_lacks_is_doubted(service, encoders):
    with_reader = head("fields", "reader tokens leaves", -9, structured=True, reader_log_odds=1)
    sure = head("fields", "tokens leaves", 3, structured=True).model_copy(update={"ceiling": ARGUMENT_CEILING})
    calibrate(service, with_reader, sure)
    encoders.says["The order id is 48213."] = CONTRADICTED
    wrong, right = [(await called(service, {"order_id": each}))["/0/arguments/order_id"] for each in (48213, 48977)]
    assert wrong["confidence"] < 0.5 and wrong["problem"] == "contradicted"
    assert right["confidence"] == pytest.approx(sigmoid(3))
    assert [premise for premise, _ in encoders.pairs] == [f"{ORDERS}\nWhat is the order id for cancel order?"] * 2
    assert (await called(service, {"order_id": 12345}))["/0/arguments/order_id"]["confidence"] < 0.5
    encoders.says["The order id is 2."] = ENTAILED
    assert (await called(service, {"order_id": 2}))["/0/arguments/order_id"]["confidence"] == right["confidence"]


async def test_the_arguments_of_two_calls_to_one_tool_are_told_apart(service, encoders):
    await called(service, {"order_id": 1, "reason": "late"}, {"order_id": 2, "reason": "broken"})
    assert {"The reason of 1 is late.", "The reason of 2 is broken."} < {said for _, said in encoders.pairs}


@pytest.mark.parametrize(
    ("system", "turn", "excerpt"),
    [
        ("Give the order to cancel.", ORDERS, ORDERS),
        (ORDERS, "Give the order to cancel.", f"{ORDERS} Give the order to cancel."),
    ],
)
async def test_a_field_is_read_without_a_system_message_that_only_instructs(service, encoders, system, turn, excerpt):
    calibrate(service, head("fields", "reader tokens leaves", structured=True))
    messages = [{"role": "system", "content": system}, *chat.user(turn)]
    await verdict(service, '{"order": 48977}', messages=messages, response_format={"type": "json_object"})
    assert encoders.pairs == [(excerpt, "The order is 48977.")]
