"""Long prompts and answers are refused cheaply, or read in linear time while other requests go on."""

import asyncio
import json
import random
import re
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from knowsvc import Abstention
from knowsvc.calibration.policy import Policy
from knowsvc.chat import leaves
from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.escaping import Escaper
from knowsvc.claims import parts
from knowsvc.core import prepared, verdicts
from knowsvc.core.service import Service
from knowsvc.engines.base import logprob_entry
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import PromptTooLongError
from knowsvc.settings import Settings
from knowsvc.signals import excerpts
from knowsvc.signals.base import Offer
from knowsvc.tasks import Prompt
from knowsvc.tasks import reading as layouts
from knowsvc.text import sentences
from tests.support import chat
from tests.support.chat import request, user
from tests.support.drafts import evidence_of
from tests.support.growth import is_linear
from tests.support.scripted import ScriptedEngine

HUGE = "Why is that so? " * 2**18


@pytest.mark.parametrize("role", ["user", "assistant", "reply"])
async def test_the_local_engine_refuses_a_huge_text_before_it_is_read_or_tokenised(tiny, monkeypatch, role):
    monkeypatch.setattr(prepared, "laid_out", lambda *_: pytest.fail("The prompt was read"))
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        service, encode, lengths = Service(engine, Settings()), engine.tokenizer.encode, []
        monkeypatch.setattr(
            engine.tokenizer, "encode", lambda text, **how: lengths.append(len(text)) or encode(text, **how)
        )
        with pytest.raises(PromptTooLongError, match=f"is {engine.context_length} tokens"):
            if role == "reply":
                await chat.score(service, request(), HUGE)
            else:
                await chat.complete(service, request([*user("Hi"), {"role": role, "content": HUGE}, *user("So?")]))
    assert sum(lengths) < 50_000


async def test_any_engine_that_tells_its_context_refuses_by_length_unless_it_is_to_truncate():
    engine = ScriptedEngine()
    engine.model = replace(engine.model, context_length=2000)
    service, body = Service(engine, Settings()), request(HUGE[:40_000], abstention={"mode": "off"})
    with pytest.raises(PromptTooLongError, match="have 40000 characters"):
        await chat.complete(service, body)
    assert not engine.requests
    assert await chat.complete(service, body | {"truncate_prompt_tokens": 100})


@pytest.mark.parametrize(("module", "name"), [(layouts, "blocks_of"), (Escaper, "text"), (parts, "split")])
async def test_a_short_request_is_answered_while_a_long_one_is_read(monkeypatch, module, name):
    engine, work, reading, answered = ScriptedEngine(), getattr(module, name), threading.Event(), threading.Event()
    service, hedged = Service(engine, Settings()), {"mode": "hedge", "min_confidence": 1}

    def held_up(*arguments, **options):
        if any(isinstance(each, str) and len(each) > 4000 for each in arguments):
            reading.set()
            assert answered.wait(10)
        return work(*arguments, **options)

    monkeypatch.setattr(module, name, held_up)
    engine.say({"content": "It is in Paris. " * 300})
    long = asyncio.create_task(chat.complete(service, request(HUGE[:5000], abstention=hedged)))
    assert await asyncio.to_thread(reading.wait, 10)
    engine.say({"content": "Paris"})
    await chat.complete(service, request(abstention=hedged))
    answered.set()
    await long


async def test_a_long_stream_that_was_held_gives_other_requests_turns():
    engine, sent, seen = ScriptedEngine(), [], set()
    engine.say(*[{"content": " word"}] * 1000)

    async def other():
        while True:
            seen.add(len(sent))
            await asyncio.sleep(0)

    watching = asyncio.create_task(other())
    body = request(stream=True, abstention={"mode": "abstain", "min_confidence": 0})
    async for chunk in chat.stream(Service(engine, Settings()), body):
        sent.append(chunk)
    watching.cancel()
    assert len(sent) > 1000 and len(seen) >= 10


@pytest.mark.parametrize(("threshold", "is_delivered"), [(0, True), (1, False)])
async def test_plain_text_that_was_held_leaves_in_few_chunks_or_not_at_all(threshold, is_delivered):
    engine, said = ScriptedEngine(), [f" word{number}" for number in range(400)]

    async def stream(_):
        for number, text in enumerate(said):
            yield TextChunk(text, "unused") if number != 200 else TextChunk(text, "").whole()
        entries = [logprob_entry(text, -0.5, [(text, -0.5)]) for text in said]
        yield {"choices": [{"index": 0, "delta": {}, "logprobs": {"content": entries}, "finish_reason": "stop"}]}

    engine.stream = stream
    body = request(stream=True, abstention={"mode": "abstain", "min_confidence": threshold, "message": "No."})
    chunks = [chunk async for chunk in chat.stream(Service(engine, Settings()), body) if chunk]
    texts = [chunk["choices"][0]["delta"].get("content", "") for chunk in chunks]
    assert "".join(texts) == ("".join(said) if is_delivered else "No.")
    assert len(texts) < 10 and max(map(len, texts)) < 1100


async def test_a_short_answer_is_held_against_a_large_schema_in_a_thread(monkeypatch):
    engine, threads, breaks = ScriptedEngine(), set(), leaves.breaks
    monkeypatch.setattr(leaves, "breaks", lambda *given: threads.add(threading.current_thread()) or breaks(*given))
    engine.say({"content": '{"count": 1}'})
    schema = {"$defs": {f"d{number}": {"type": "integer"} for number in range(1000)}, "type": "object"}
    asked = request(response_format={"type": "json_schema", "json_schema": {"name": "count", "schema": schema}})
    await chat.complete(Service(engine, Settings()), asked)
    assert threads and threading.current_thread() not in threads


async def test_the_sources_are_read_once_for_all_choices(monkeypatch):
    engine, read, spans = ScriptedEngine(), [], excerpts._spans
    monkeypatch.setattr(excerpts, "_spans", lambda text: read.append(text) or spans(text))
    complete, text = engine.complete, "The sixteenth order went to Paris. " * 200

    async def several(body):
        (choice,) = (await complete(body))["choices"]
        return {"choices": [choice | {"index": index} for index in range(body["n"])]}

    engine.complete = several
    reply = await chat.complete(Service(engine, Settings()), request(n=16, documents=[{"text": text}]))
    assert (len(reply["choices"]), read) == (16, [text])


def judged(prompt, reply, task):
    policy = Policy(Offer(Abstention(mode="flag", sentences=True, meta=False), task), "base", None, 0.5)
    return verdicts.judge(evidence_of(prompt, reply, task), policy)


def test_a_list_of_1500_lines_from_passages_takes_linear_time():
    def work(size):
        lines = [f"Order {number} of the shop went to depot {number * 7} by rail." for number in range(size)]
        prompt = Prompt(user("Where did they go?"), [{"text": " ".join(lines)}])
        knowledge = judged(prompt, "\n".join(f"- {line}" for line in lines), "grounded")
        assert knowledge.signals["claims"] == size

    assert is_linear(work, 1500)


def test_a_schema_with_20000_definitions_takes_linear_time():
    def work(size):
        definitions = {f"d{number}": {"type": "integer", "minimum": -number} for number in range(size)}
        properties = {f"p{name}": {"$ref": f"#/$defs/{name}"} for name in list(definitions)[::10]}
        schema = {"$defs": definitions, "type": "object", "properties": properties}
        knowledge = judged(Prompt(user("Count them."), schema=schema), json.dumps({"pd0": 1}), "fields")
        assert len(knowledge.fields) == len(properties)

    assert is_linear(work, 20_000)


@pytest.mark.parametrize("seed", range(3))
def test_a_paragraph_that_is_read_in_windows_has_the_same_sentences(monkeypatch, seed):
    pieces = [
        "Dr. No lives at No. 5. ",
        "他住在北京。",
        "Is it 3.5? ",
        "It goes on" + " and on" * 40 + ". ",
        "很长" * 150 + "！",
    ]
    text = "".join(random.Random(seed).choices(pieces, k=50))
    whole = sentences.split(text[: sentences._WINDOW])
    monkeypatch.setattr(sentences, "_WINDOW", 211)
    assert len(whole) > 30 and sentences.split(text[:8000]) == whole


def test_brackets_that_open_no_json_cost_a_bounded_number_of_readings(monkeypatch):
    decode, tries = sentences._JSON.raw_decode, []
    monkeypatch.setattr(sentences._JSON, "raw_decode", lambda *given: tries.append(1) or decode(*given))
    assert sentences.split("Here: " + '["a" ' * 5000)
    assert len(tries) == 100


def test_every_special_token_is_escaped_even_where_they_overlap():
    tokens, draw = ["<a>", "<ab>", "a><", "[.]", "\n\n", "x"], random.Random(0)
    text = "".join(draw.choices([*tokens, *"<>ab[.]\n"], k=2000))
    starts = "|".join(re.escape(token) for token in tokens if len(token) > 1)
    assert Escaper(tokens).text(text) == re.sub(f"(?s)(?={starts}).", "\\g<0>\u200b", text)
    assert Escaper([]).text(text) == text
