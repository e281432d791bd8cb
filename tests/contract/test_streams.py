"""Streams, the openai SDK's helpers, strict clients, and callers that leave."""

import json
import socket
from urllib.parse import urlsplit

import pytest
from openai.types.chat import ChatCompletionChunk

from tests.support.chat import KNOWN, create, request, sdk_request, text_of
from tests.support.engines import on_one_engine
from tests.support.servers import ON_GPU, wait_until

MODES = [
    {"mode": "flag"},
    {"mode": "flag", "decide": "early"},
    {"mode": "abstain", "min_confidence": 0},
    {"mode": "abstain", "min_confidence": 1},
    {"mode": "abstain", "min_confidence": 0, "decide": "early"},
    {"mode": "abstain", "min_confidence": 1, "decide": "early"},
    {"mode": "review", "min_confidence": 0},
    {"mode": "review", "min_confidence": 1},
    {"mode": "hedge", "min_confidence": 0},
    {"mode": "hedge", "min_confidence": 1},
    {"mode": "trim", "min_confidence": 0},
    {"mode": "trim", "min_confidence": 1},
]


def events(server, **fields):
    text = server.http("POST", "/v1/chat/completions", json=request(stream=True, **fields)).raise_for_status().text
    return text.removesuffix("\n\n").split("\n\n")


# vLLM refuses several greedy choices.
TWO = {"n": 2, "temperature": 0.01}


@on_one_engine
@pytest.mark.parametrize("abstention", MODES, ids=str)
def test_a_strict_client_reads_every_chunk_and_gets_one_verdict_a_choice(server, abstention):
    read_strictly(server, abstention)


@pytest.mark.parametrize("abstention", [MODES[0], MODES[2], MODES[5]], ids=["live", "held", "cancelled"])
def test_so_it_does_in_each_way_that_an_engines_stream_is_read(server, abstention):
    read_strictly(server, abstention)


def test_trim_judges_each_sentence_as_the_whole_reply_would_and_sends_it_at_once(server):
    question, fields = "Tell me about Paris in short sentences.", {"max_tokens": 48}
    flagged = create(server, question, {"sentences": True}, **fields).choices[0]
    expected = [each["confidence"] for each in flagged.knowledge["sentences"]]
    options = {"mode": "trim", "min_confidence": 0, "sentences": True}
    whole = create(server, question, options, **fields).choices[0]
    pieces = [chunk.choices[0] for chunk in create(server, question, options, stream=True, **fields)]
    assert "".join(each.delta.content for each in pieces) == whole.message.content == flagged.message.content
    assert len(pieces) == len(expected) > 1
    for choice in (whole, pieces[-1]):
        assert [each["confidence"] for each in choice.knowledge["sentences"]] == pytest.approx(expected, abs=0.02)


def read_strictly(server, abstention):
    *data, done = [
        event.removeprefix("data: ") for event in events(server, abstention=abstention, **TWO) if event[0] != ":"
    ]
    chunks = [ChatCompletionChunk.model_validate_json(chunk, strict=True) for chunk in data]
    choices = [choice for chunk in chunks for choice in chunk.choices]

    assert done == "[DONE]"
    assert all(chunk.choices and chunk.usage is None for chunk in chunks)
    assert len({(chunk.id, chunk.system_fingerprint) for chunk in chunks}) == 1
    assert sorted(choice.index for choice in choices if choice.finish_reason) == [0, 1]
    for choice in choices:
        assert hasattr(choice, "knowledge") == bool(choice.finish_reason)
        assert getattr(choice, "knowledge", None) == getattr(choice.delta, "knowledge", None)
        assert choice.logprobs is None
    withheld = abstention.get("min_confidence") == 1 and abstention["mode"] != "hedge"
    assert ["Paris" in text_of(chunks, index) for index in (0, 1)] == [not withheld] * 2


@on_one_engine
@pytest.mark.parametrize("abstention", MODES, ids=str)
def test_the_stream_helper_ends_with_the_plain_reply_and_its_verdict(server, abstention):
    plain = create(server, KNOWN, abstention)
    arguments = sdk_request(server, KNOWN, abstention, stream_options={"include_usage": True})
    with server.openai().chat.completions.stream(**arguments) as stream:
        final = stream.get_final_completion()
    message, expected = final.choices[0].message, plain.choices[0]

    assert (message.role, message.content) == ("assistant", expected.message.content)
    assert message.knowledge["confidence"] == pytest.approx(expected.knowledge["confidence"], abs=1e-3)
    assert message.knowledge["action"] == expected.knowledge["action"]
    assert final.usage.prompt_tokens == plain.usage.prompt_tokens


@on_one_engine
def test_parse_keeps_the_verdict(server):
    assert server.openai().chat.completions.parse(**sdk_request(server)).choices[0].knowledge["knows"] is True


def test_a_stream_has_the_verdict_and_the_usage_of_a_whole_reply(server):
    plain = create(server)
    *_, ending, last = create(server, stream=True, stream_options={"include_usage": True})
    confidence = ending.choices[0].knowledge["confidence"]
    assert confidence == pytest.approx(plain.choices[0].knowledge["confidence"], abs=1e-3)
    assert last.usage.prompt_tokens == plain.usage.prompt_tokens


def test_flag_streams_while_the_model_still_writes(server):
    with create(server, "Write a long story about a lighthouse.", stream=True, max_tokens=400) as stream:
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
        wait_until(lambda: running(server) > 0, seconds=5)
        assert running(server) > 0


def test_a_held_stream_is_kept_alive(server):
    # A GPU would end a short answer before the first keep-alive is due.
    length = {"question": "Write a long story about a lighthouse.", "max_tokens": 400} if ON_GPU else {"max_tokens": 24}
    stream = events(server, abstention={"mode": "abstain", "min_confidence": 0}, **length)
    assert stream[0] == ": keep-alive"


def test_off_streams_no_verdict(server):
    stream = "".join(events(server, abstention={"mode": "off"}))
    assert "Paris" in stream
    assert "knowledge" not in stream


def running(server):
    return (server.upstream or server).metric(
        "knowsvc_local_jobs" if server.engine == "local" else "vllm:num_requests_running"
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", ["flag", "abstain"])
def test_a_caller_that_leaves_stops_every_pass(server, stream, mode):
    wait_until(lambda: running(server) == 0)
    options = {"mode": mode, "samples": 4}
    fields = {"stream": stream, "max_tokens": 450, "n": 8, "temperature": 0.01, "abstention": options}
    body = json.dumps(request("Write a long story.", **fields))
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer app-key\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        wait_until(lambda: running(server) >= 12)
    # Twelve whole stories would take over a minute. vLLM updates its gauge only when it next runs.
    wait_until(lambda: create(server, max_tokens=1) and running(server) == 0, seconds=20)
    assert "Traceback" not in server.log.read_text()
