"""Mode `trim`, and reading ahead. The engine and the reader say what they are told to."""

import asyncio
import json
import random
import re
from dataclasses import replace
from itertools import pairwise

import httpx
import pytest

from knowsvc.calibration.heads import sigmoid
from knowsvc.core import following, reading_ahead
from knowsvc.core.service import Service
from knowsvc.errors import EngineError, RequestError
from knowsvc.settings import Settings
from tests.support import chat, upstreams
from tests.support.chat import request
from tests.support.encoders import ENTAILED, ScriptedEncoders, calibrate, head
from tests.support.formats import MESSAGES, RESPONSES, body_for, events_of
from tests.support.scripted import ScriptedEngine, call
from tests.support.upstreams import counts, piece, streamed, whole

RETURNS, FEE, HOURS = "Items can be returned within 30 days.", "A return costs 4 euros.", "The shop opens at nine."
INVENTED, LESS_SURE = "Gift wrapping is free.", "Returns are easy for you."
DOCUMENTS = [{"text": f"{RETURNS} {FEE} {HOURS}"}]
TOOLS = [{"type": "function", "function": {"name": "open", "parameters": {"type": "object"}}}]
HEADS = [
    head("grounded", "reader shape tokens exact", -3, reader_log_odds=1),
    head("recall", "shape tokens", 1),
    head("reasoning", "shape tokens", 3),
    head("fields", "tokens leaves", 3, structured=True, leaf_stray=-5),
]


@pytest.fixture
def service():
    service = Service(ScriptedEngine(), Settings())
    calibrate(service, *HEADS)
    return service


@pytest.fixture(autouse=True)
def encoders(service):
    encoders = ScriptedEncoders().serve(service)
    encoders.says[LESS_SURE] = [2, 0, -2]
    return encoders


def words(reply):
    return [{"content": word} for word in re.findall(r"\s*\S+|\s+", reply)]


def asking(options=(), question="Can I return it?", **fields):
    return request(question, abstention={"mode": "trim", **dict(options)}, **{"documents": DOCUMENTS} | fields)


async def sent_choices(service, body):
    return [chunk["choices"][0] async for chunk in chat.stream(service, body | {"stream": True}) if chunk]


async def both_ways(service, body):
    """The whole reply's choice, once the stream has delivered the same."""
    (choice,) = (await chat.complete(service, body))["choices"]
    pieces = await sent_choices(service, body)
    assert "".join(each["delta"].get("content") or "" for each in pieces) == (choice["message"]["content"] or "")
    assert pieces[-1]["knowledge"] == choice["knowledge"]
    assert all(each["logprobs"] is None for each in (choice, *pieces))
    return choice


async def test_it_delivers_the_claims_that_pass_with_the_verdict_on_those(service):
    service.engine.say(*words(f"{RETURNS} {INVENTED} So is delivery. {LESS_SURE} {FEE}"))
    choice = await both_ways(service, asking({"sentences": True}, logprobs=True))
    content, knowledge = choice["message"]["content"], choice["knowledge"]
    assert content == f"{RETURNS} […] {LESS_SURE} {FEE}"
    assert (knowledge["action"], knowledge["removed"], knowledge["knows"]) == ("trimmed", 2, True)
    assert knowledge["confidence"] == pytest.approx(sigmoid(1))
    assert (knowledge["signals"]["claims"], knowledge["signals"]["reader_log_odds"]) == (3, pytest.approx(4))
    assert [content[each["start"] : each["end"]] for each in knowledge["sentences"]] == [RETURNS, LESS_SURE, FEE]


async def test_a_reply_whose_claims_all_pass_is_answered_though_abstain_would_withhold_it(service):
    reply = f" {LESS_SURE} {LESS_SURE}\n\n{LESS_SURE}\n"
    service.engine.say(*words(reply))
    choice = await both_ways(service, asking({"min_confidence": 0.7}))
    assert (choice["message"]["content"], choice["knowledge"]["action"]) == (reply, "answered")
    assert choice["knowledge"]["removed"] == 0
    (abstained,) = (await chat.complete(service, asking({"mode": "abstain", "min_confidence": 0.7})))["choices"]
    assert abstained["knowledge"]["action"] == "abstained" and "removed" not in abstained["knowledge"]


async def test_the_reply_is_withheld_where_its_first_claim_goes(service):
    service.engine.say(*words(f"{INVENTED} {RETURNS} {FEE}"))
    choice = await both_ways(service, asking({"message": "Not sure.", "sentences": True}))
    assert choice["message"]["content"] == "Not sure."
    expected = {"action": "abstained", "knows": False, "removed": 3, "sentences": []}
    assert expected.items() <= choice["knowledge"].items()


async def test_each_sentence_leaves_while_the_next_is_written(service, monkeypatch):
    service.engine.say(*words(f"{RETURNS} {INVENTED} {FEE} {HOURS}"))
    stream, written, seen = service.engine.stream, [], []

    async def watched(body):
        async for chunk in stream(body):
            written.append(chunk["choices"][0]["delta"].get("content", ""))
            yield chunk

    monkeypatch.setattr(service.engine, "stream", watched)
    async for chunk in chat.stream(service, asking({"omission": "(cut)"}, stream=True)):
        if chunk:
            seen.append((chunk["choices"][0]["delta"]["content"], "".join(written[-2:])))
    assert seen == [
        (RETURNS, " Gift wrapping"),
        (" (cut)", " A return"),
        (f" {FEE}", " The shop"),
        (f" {HOURS}", " nine."),
    ]


async def test_each_claim_is_read_and_checked_once(service, encoders, monkeypatch):
    asked, score_next = [], service.engine.score_next
    monkeypatch.setattr(service.engine, "score_next", lambda *given: asked.append(given) or score_next(*given))
    service.engine.say(*words(f"{RETURNS} {INVENTED} {FEE} {HOURS}"))
    await sent_choices(service, asking({"check": True, "meta": False}))
    assert [said for _, said in encoders.pairs] == [RETURNS, INVENTED, FEE, HOURS] and len(asked) == 4


async def test_a_stream_and_a_whole_reply_agree_on_any_text_in_any_pieces(service, encoders):
    """Later text can change what earlier text is, as a line of dashes makes a heading."""
    draw = random.Random(0)
    marks = [
        "\n",
        "\n\n",
        "\n- ",
        "\n  - ",
        "\n2. ",
        "\n---\n",
        " | ",
        "\n|-|-|\n",
        "\n```\n",
        "**",
        "\n> ",
        ' "',
        "$$",
    ]

    async def read(pairs):
        return [[-4, 0, 4] if "Gift" in said else ENTAILED for _, said in pairs]

    encoders.read, outcomes = read, set()
    for _ in range(25):
        reply = draw.choice([RETURNS] * 4 + [INVENTED]) + "".join(
            draw.choices([*marks, *[f" {FEE}", f" {INVENTED}", " Dr. No"] * 4], k=12)
        )
        delivered = set()
        for count in (0, 30):
            cuts = sorted(draw.sample(range(1, len(reply)), count))
            service.engine.say(*({"content": reply[start:end]} for start, end in pairwise([0, *cuts, None])))
            choice = await both_ways(service, asking({"sentences": True}))
            delivered.add(content := choice["message"]["content"])
            assert "Gift" not in content, reply
            assert all(
                content[each["start"] : each["end"]] == each["text"] for each in choice["knowledge"]["sentences"]
            )
            outcomes.add(choice["knowledge"]["action"])
        assert len(delivered) == 1
    assert outcomes == {"answered", "trimmed", "abstained"}


async def test_a_long_reply_is_looked_at_ever_more_rarely(service, encoders, monkeypatch):
    monkeypatch.setattr(following, "_FREE_LOOKS", 2)
    service.engine.say(*words(" ".join([FEE] * 200)))
    pieces = await sent_choices(service, asking({"min_confidence": 0}))
    assert "".join(each["delta"]["content"] for each in pieces) == " ".join([FEE] * 200)
    assert 10 < len(pieces) < 40


@pytest.mark.parametrize(
    "thought", [[{"reasoning": "Hm. It is so. Yes."}], words("<think>Hm. It is so. Yes.</think>\n")]
)
@pytest.mark.parametrize("task", ["grounded", "chat"])
async def test_it_gives_no_reasoning(service, thought, task):
    service.engine.say(*thought, *words(f"{RETURNS} {FEE}"))
    choice = await both_ways(service, asking({"task": task, "sentences": True}))
    assert choice["message"] == {"role": "assistant", "content": f"{RETURNS} {FEE}", "refusal": None}
    assert choice["knowledge"]["sentences"][0]["start"] == 0


async def test_a_sums_working_stands_with_its_result_and_a_claim_beside_it_falls_alone(service):
    service.engine.say(*words(f"First, 6 * 7 = 42. Then 42 + 1 = 43. The answer is 43. {INVENTED}"))
    body = asking({"task": "reasoning", "min_confidence": 0.8}, "What is 6 * 7 + 1?", documents=None)
    choice = await both_ways(service, body)
    assert choice["message"]["content"] == "First, 6 * 7 = 42. Then 42 + 1 = 43. The answer is 43. […]"


@pytest.mark.parametrize(("fee", "action", "removed"), [("4 euros", "answered", 0), ("9 pounds", "abstained", 2)])
async def test_json_is_delivered_or_withheld_whole(service, fee, action, removed):
    reply = json.dumps({"days": 30, "fee": fee})
    service.engine.say(*words(reply))
    choice = await both_ways(service, asking(response_format={"type": "json_object"}))
    assert (choice["knowledge"]["action"], choice["knowledge"]["removed"]) == (action, removed)
    assert choice["message"]["content"] == (None if removed else reply)


@pytest.mark.parametrize(
    ("text", "calls", "arguments", "content", "is_called"),
    [
        ("", "deliver", "{}", None, True),
        (f"{RETURNS} {INVENTED} {FEE}", "deliver", "{}", f"{RETURNS} […] {FEE}", True),
        (f"{INVENTED} {FEE}", "deliver", "{}", "Not sure.", True),
        (f"{RETURNS} {INVENTED} {FEE}", "judge", '{"days": 30}', f"{RETURNS} […] {FEE}", True),
        (f"{RETURNS} {FEE}", "judge", '{"days": 77}', "Not sure.", False),
    ],
)
async def test_text_beside_a_call_is_trimmed_and_the_call_never(service, text, calls, arguments, content, is_called):
    service.engine.say(*words(text), call(0, arguments, "open"), finish_reason="tool_calls")
    choice = await both_ways(service, asking({"calls": calls, "message": "Not sure."}, tools=TOOLS))
    assert choice["message"]["content"] == content
    sent = [each["function"]["arguments"] for each in choice["message"].get("tool_calls", ())]
    assert (sent, choice["finish_reason"]) == (([arguments], "tool_calls") if is_called else ([], "stop"))


async def test_a_claim_that_cannot_be_scored_is_removed(service, monkeypatch):
    service.engine.say(*words(f"{RETURNS} {FEE}"))
    monkeypatch.setattr(service.engine, "logprob", None)
    knowledge = (await both_ways(service, asking(documents=None)))["knowledge"]
    assert (knowledge["action"], knowledge["reason"]) == ("abstained", "logprobs_unavailable")


async def test_a_calibration_of_the_word_rules_delivers_or_withholds_whole_replies(service):
    active = service.releases.active
    older = active.calibration.model_copy(update={"format": 2, "signals_version": 1, "heads": {}})
    service.releases.active = replace(active, calibration=older)
    assert older.needs_word_rules
    service.engine.say(*words(reply := f"{RETURNS} {INVENTED}"))
    confidence = (await chat.complete(service, asking({"mode": "flag"})))["choices"][0]["knowledge"]["confidence"]
    for least, content in ((confidence, reply), (confidence + 1e-6, "Not sure.")):
        choice = await both_ways(service, asking({"min_confidence": least, "message": "Not sure."}))
        assert (choice["message"]["content"], choice["knowledge"]["confidence"]) == (content, confidence)


@pytest.mark.parametrize(
    ("options", "param"),
    [({"max_risk": 0.1}, "max_risk"), ({"decide": "early"}, "decide"), ({"mode": "flag", "omission": ""}, "omission")],
)
async def test_options_that_cannot_apply_are_refused(service, options, param):
    with pytest.raises(RequestError) as refusal:
        await chat.complete(service, asking(options))
    assert refusal.value.param == f"abstention.{param}"


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
async def test_the_other_formats_deliver_the_same(service, path):
    service.engine.say(*words(f"{RETURNS} {INVENTED} {FEE}"))
    question = f"Article: {DOCUMENTS[0]['text']}\n\nQuestion: Can I return it?"
    body = body_for(path, question, abstention={"mode": "trim", "task": "grounded"})
    async with upstreams.client(service) as http:
        reply = (await http.post(path, json=body)).json()
        events = events_of(await http.post(path, json=body | {"stream": True}))
    if path == RESPONSES:
        text = reply["output"][0]["content"][0]["text"]
        pieces = [each["delta"] for each in events if each["type"] == "response.output_text.delta"]
    else:
        text = reply["content"][0]["text"]
        pieces = [each["delta"]["text"] for each in events if each["type"] == "content_block_delta"]
    assert (text, pieces) == (f"{RETURNS} […] {FEE}", [RETURNS, " […]", f" {FEE}"])
    assert (reply["knowledge"]["action"], reply["knowledge"]["removed"]) == ("trimmed", 1)


async def test_nothing_leaves_before_an_upstream_has_said_whether_it_shortened_the_prompt():
    def answer(body):
        if not body.get("stream"):
            return httpx.Response(200, json={"choices": [whole(f"{RETURNS} {FEE}")], "usage": counts(50)})
        pieces = [*(piece(each["content"]) for each in words(f"{RETURNS} {FEE}")), piece("", 0, "stop")]
        return streamed(*({"choices": [each]} for each in pieces), {"choices": [], "usage": counts(50)})

    service = upstreams.fronting(answer)
    ScriptedEncoders().serve(service)
    choice = await both_ways(service, asking({"min_confidence": 0, "meta": False}, "Can I return it? " * 100))
    assert (choice["knowledge"]["action"], choice["knowledge"]["reason"]) == ("abstained", "prompt_truncated")


@pytest.fixture
def read_by_the_end(service, encoders, monkeypatch):
    """The engine takes its time. The list gets what the reader had read when the last word was written."""
    read, stream, complete = [], service.engine.stream, service.engine.complete

    async def slow_stream(body):
        async for chunk in stream(body):
            await asyncio.sleep(0.001)
            read[:] = [said for _, said in encoders.pairs]
            yield chunk

    async def complete_aloud(body, hear):
        async for chunk in slow_stream(body):
            hear(chunk["choices"][0]["delta"].get("content", ""))
        return await complete(body)

    monkeypatch.setattr(service.engine, "stream", slow_stream)
    monkeypatch.setattr(service.engine, "complete_aloud", complete_aloud)
    service.engine.say(*words(f"{RETURNS} {INVENTED} {FEE}"))
    return read


@pytest.mark.parametrize(("mode", "streams"), [("flag", False), ("abstain", True), ("trim", False)])
async def test_the_reader_reads_ahead_and_the_verdict_is_the_same(
    service, encoders, read_by_the_end, monkeypatch, mode, streams
):
    async def verdict():
        body = asking({"mode": mode})
        choices = await sent_choices(service, body) if streams else (await chat.complete(service, body))["choices"]
        return choices[-1]["knowledge"]

    ahead = await verdict()
    assert read_by_the_end == [RETURNS, INVENTED]
    assert [said for _, said in encoders.pairs] == [RETURNS, INVENTED, FEE] and not reading_ahead._running
    monkeypatch.setattr(reading_ahead, "_MOST_AT_ONCE", 0)
    assert await verdict() == ahead


async def test_a_reader_that_fails_ahead_fails_no_request(service, encoders, read_by_the_end):
    encoders.fault = EngineError("Out of memory")
    (choice,) = (await chat.complete(service, asking({"mode": "flag"})))["choices"]
    assert choice["knowledge"]["signals"]["reader_failed"] == 1
