"""An upstream that is not vLLM, and one that fails. The contract suite runs against real stock vLLM."""

import asyncio
import json
from contextlib import closing
from dataclasses import replace

import httpx
import pytest

from knowsvc.core.service import Service
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.engines.remote import upstream
from knowsvc.engines.remote.engine import RemoteEngine
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.settings import Settings
from tests.support import chat, servers
from tests.support.chat import request, verdict
from tests.support.releases import LAST_LAYER, make_release
from tests.support.scripted import ScriptedEngine


async def fronting(url, **settings):
    chosen = Settings(upstream=url, **settings)
    service = Service(await RemoteEngine.connect(chosen), chosen)
    await service.start()
    return service


async def test_any_server_with_logprobs_gives_the_same_signals_from_its_top_tokens(local_server):
    service = await fronting(local_server.url, upstream_key="app-key")
    knowledge = (await chat.complete(service, request()))["choices"][0]["knowledge"]
    own = {name: value for name, value in verdict(local_server)["signals"].items() if name != "state_probe"}
    assert knowledge["signals"] == pytest.approx(own, abs=1e-3)
    assert knowledge["calibrated"] is False
    with pytest.raises(KnowsvcError, match="Only vLLM"):
        await chat.score(service, request(), "Paris")
    with pytest.raises(KnowsvcError, match="KNOWSVC_UPSTREAM_KEY"):
        await fronting(local_server.url)
    with pytest.raises(KnowsvcError, match="does not serve other: it has HuggingFaceTB"):
        await fronting(local_server.url, upstream_key="app-key", model="other")


def test_llama_cpp_streams_with_tools_though_it_refuses_logprobs_there(llama_server):
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]
    body = request(tools=tools, stream=True, logprobs=True)
    assert llama_server.upstream.http("POST", "/v1/chat/completions", json=body).status_code == 400

    whole = chat.create(llama_server, tools=tools).choices[0]
    *chunks, last = chat.create(llama_server, tools=tools, stream=True, stream_options={"include_usage": True})
    assert chat.text_of(chunks) == whole.message.content
    assert chunks[-1].choices[0].knowledge["confidence"] == pytest.approx(whole.knowledge["confidence"], abs=0.01)
    assert last.usage.completion_tokens > 0


def test_llama_cpps_refusal_of_a_long_prompt_has_openais_code(llama_server):
    response = llama_server.http("POST", "/v1/chat/completions", json=request("word " * 600))
    assert (response.status_code, response.json()["error"]["code"]) == (400, "context_length_exceeded")


@pytest.fixture
async def service(tiny):
    with (
        closing(LocalEngine(Settings(model=tiny))) as engine,
        servers.serving_here(engine, Settings(model=tiny)) as server,
    ):
        yield await fronting(server.url)


async def test_an_upstream_that_refuses_stream_options_still_streams_long_prompts(caplog):
    class Strict(ScriptedEngine):
        async def stream(self, request):
            if "stream_options" in request:
                raise RequestError("stream_options: unknown field")
            async for chunk in super().stream(request):
                yield chunk

    with servers.serving_here(Strict(), Settings(mode="off")) as server:
        settings = Settings(upstream=server.url)
        engine = await RemoteEngine.connect(settings)
        chunks = [chunk async for chunk in engine.stream(request("word " * 300, stream=True))]
    assert chunks[0]["choices"][0]["delta"]["content"] == "Paris" and "counts no tokens" in caplog.text


def answer_with(service, handler):
    service.engine.upstream._http._transport = httpx.MockTransport(handler)


def raising(error):
    def handler(_):
        raise error

    return handler


@pytest.mark.parametrize(
    ("handler", "status", "cause"),
    [
        (raising(httpx.ConnectError("refused")), 503, "cannot be reached"),
        (raising(httpx.ReadTimeout("slow")), 504, "in time"),
        (raising(httpx.RemoteProtocolError("closed")), 502, "broke"),
        (lambda _: httpx.Response(502, text="<html>Bad gateway</html>"), 502, "answered 502"),
        (lambda _: httpx.Response(500, json={"error": {"message": "out of memory"}}), 502, "out of memory"),
        (lambda _: httpx.Response(429, json={"error": {"message": "slow down"}}), 429, "slow down"),
    ],
)
async def test_an_upstream_failure_is_named(service, handler, status, cause):
    answer_with(service, handler)
    for call in (chat.complete(service, request()), anext(chat.stream(service, request(stream=True)))):
        with pytest.raises(KnowsvcError, match=cause) as failure:
            await call
        assert failure.value.status == status
    with pytest.raises(KnowsvcError) as down:
        await service.engine.check_health()
    assert down.value.status == 503


async def test_a_stream_that_breaks_off_is_an_error_and_releases_no_held_text(service):
    chunk = {"choices": [{"index": 0, "delta": {"content": "Par\u2028is"}}]}
    answer_with(service, lambda _: httpx.Response(200, text=f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"))
    sent = []
    with pytest.raises(KnowsvcError, match="broke off"):
        async for each in chat.stream(service, request(stream=True, abstention=True)):
            sent.append(each)
    assert sent == [None]


@pytest.fixture
def remote():
    settings = Settings(upstream_timeout_seconds=0.2)
    client = upstream.Upstream("http://127.0.0.1:1", settings)
    return Service(RemoteEngine(client, ScriptedEngine().model, is_vllm=True), settings)


async def failure_of(service, *, stream):
    with pytest.raises(KnowsvcError) as failure:
        body = request(stream=stream, abstention={"mode": "flag", "meta": False})
        [each async for each in chat.stream(service, body)] if stream else await chat.complete(service, body)
    return failure.value.status, str(failure.value)


def events(*chunks):
    return "".join(f"data: {each}\n\n" for each in (*map(json.dumps, chunks), "[DONE]"))


async def test_a_reply_of_the_wrong_shape_is_a_502_that_names_the_field(remote):
    for flaw, field in [
        ({"index": "0"}, "index"),
        ({"message": "Paris", "delta": "Paris"}, "dictionary"),
        ({"message": {"content": 7}, "delta": {"content": ["Paris"]}}, "content"),
        ({"message": {"tool_calls": [{"function": {"arguments": {}}}]}}, "arguments"),
        ({"logprobs": {"content": [{"token": "a", "logprob": "high"}]}}, "logprob"),
        ({"logprobs": {"content": [{"token": "a", "logprob": -1, "bytes": [300]}]}}, "bytes"),
        ({"logprobs": {"content": [{"token": "a", "logprob": -1, "top_logprobs": [None]}]}}, "top_logprobs"),
    ]:
        reply = {"choices": [{"index": 0, "message": {"content": "Paris"}, "finish_reason": "stop"} | flaw]}
        for stream, text in ((False, json.dumps(reply)), (True, events(reply))):
            answer_with(remote, lambda _, text=text: httpx.Response(200, text=text))
            status, message = await failure_of(remote, stream=stream)
            assert (status, field in message) == (502, True), message


async def test_a_reply_or_a_stream_without_a_whole_choice_is_a_502(remote):
    begun = {"choices": [{"index": 0, "delta": {"content": "Par"}}]}
    for stream, text in [
        (False, '{"choices": []}'),
        (True, events()),
        (True, events({"choices": []})),
        (True, events(begun)),
    ]:
        answer_with(remote, lambda _, text=text: httpx.Response(200, text=text))
        assert (await failure_of(remote, stream=stream))[0] == 502

    answer_with(remote, lambda _: httpx.Response(200, json={"choices": [{"index": 0, "message": {}}]}))
    with pytest.raises(KnowsvcError, match="no logprobs of the prompt") as failure:
        await chat.score(remote, request(abstention={"meta": False}), "Paris")
    assert failure.value.status == 502


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("part", "status", "cause"), [(b" ", 504, "0.2 s"), (b" " * 2**20, 502, "1 MiB")], ids=["slow", "large"]
)
async def test_a_reply_that_never_ends_is_cut_off(remote, monkeypatch, stream, part, status, cause):
    async def endless():
        while True:
            yield part
            await asyncio.sleep(0.01)

    monkeypatch.setattr(upstream, "_MAX_REPLY_MIB", 1)
    answer_with(remote, lambda _: httpx.Response(200, content=endless()))
    found, message = await failure_of(remote, stream=stream)
    assert (found, cause in message) == (status, True)


async def test_an_upstream_without_logprobs_is_found_at_the_start(service):
    reply = {"choices": [{"index": 0, "message": {"content": "Paris"}, "logprobs": None}]}
    answer_with(service, lambda _: httpx.Response(200, json=reply))
    with pytest.raises(KnowsvcError, match="cannot give the logprobs"):
        await service.start()


async def test_a_release_that_changes_the_model_is_refused(service, home, tiny):
    release, _ = await make_release(home, tiny, 0, adapter=LAST_LAYER)
    made_for = service.releases.registry.open(release).manifest.model
    service.engine.model = replace(service.engine.model, identity=made_for)
    with pytest.raises(KnowsvcError, match="can only swap calibrations"):
        await service.releases.promote(release)
