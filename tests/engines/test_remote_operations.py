"""What a client and an operator learn of an upstream: its limits, its other routes, its changes and its cost."""

import asyncio
import json

import httpx
import openai
import pytest
from prometheus_client import REGISTRY

from knowsvc.entrypoints.api.app import create_app
from tests.support import upstreams
from tests.support.chat import request
from tests.support.upstreams import client, counts, piece, streamed, whole

CHAT = "/v1/chat/completions"
LIMITS = {"retry-after": "17", "retry-after-ms": "17000", "x-ratelimit-remaining-tokens": "0"}


def fronting(handle, **settings):
    """`handle` gets every HTTP request, the passes of one token too."""
    service = upstreams.fronting(None, **settings)
    service.engine.upstream._http._transport = httpx.MockTransport(handle)
    return service


def counted(name, **labels):
    return REGISTRY.get_sample_value(f"knowsvc_{name}_total", labels) or 0


def timing_out(_):
    raise httpx.ReadTimeout("slow")


@pytest.mark.parametrize("mode", ["flag", "abstain"])
@pytest.mark.parametrize(
    ("handle", "tries"),
    [
        (timing_out, 1),
        (lambda _: httpx.Response(200, json={"choices": [{"index": "0"}]}), 1),
        (lambda _: httpx.Response(401, json={"error": {"message": "no"}}), 1),
        (lambda _: httpx.Response(500, json={"error": {"message": "oops"}}, headers={"retry-after-ms": "1"}), 3),
        (lambda _: httpx.Response(502, text="Bad gateway", headers={"retry-after-ms": "1"}), 3),
    ],
)
async def test_the_sdk_tries_again_only_where_that_can_help(handle, tries, mode):
    answers = []
    service = upstreams.fronting(lambda body: answers.append(body) or handle(body))
    sdk = openai.AsyncOpenAI(base_url="http://localhost/v1", api_key="none", http_client=client(service))
    failed = counted("requests", result="failed")
    with pytest.raises(openai.InternalServerError):
        await sdk.chat.completions.create(model="org/scripted", **request(), extra_body={"abstention": {"mode": mode}})
    assert len(answers) == counted("requests", result="failed") - failed == tries


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", ["flag", "abstain"])
async def test_an_upstreams_limits_and_code_pass_and_its_other_headers_do_not(mode, stream):
    error = {"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}
    headers = LIMITS | {"set-cookie": "session=1", "openai-organization": "ours"}
    service = fronting(lambda _: httpx.Response(429, json=error, headers=headers))
    response = await client(service).post(CHAT, json=request(abstention={"mode": mode}, stream=stream))
    assert (response.status_code, response.json()["error"]["code"]) == (429, "rate_limit_exceeded")
    assert {name: value for name, value in response.headers.items() if name in headers} == LIMITS


async def test_a_proxys_own_429_is_one_too():
    service = fronting(lambda _: httpx.Response(429, text="<html>Too many</html>", headers=LIMITS))
    response = await client(service).post(CHAT, json=request())
    assert (response.status_code, response.headers["retry-after"]) == (429, "17")


async def test_a_stream_that_breaks_off_is_counted_as_failed():
    service = upstreams.fronting(lambda _: streamed({"choices": [piece("Par")]}))
    failed = counted("requests", result="failed")
    response = await client(service).post(CHAT, json=request(stream=True))
    assert (response.status_code, counted("requests", result="failed") - failed) == (200, 1)


async def test_routes_that_give_no_generated_text_pass_under_our_keys_and_no_other_does():
    seen = []

    def handle(sent):
        seen.append((sent.url.path, sent.headers["authorization"], json.loads(sent.content)))
        if sent.url.path == "/v1/rerank":
            return httpx.Response(404, json={"detail": "Not Found"})
        return httpx.Response(200, content=b'{"data": [0.10]}', headers=LIMITS)

    service = fronting(handle, upstream_key="theirs", api_keys="ours")
    body = {"model": "embedder", "input": "Paris"}
    http = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(service)), base_url="http://localhost")
    assert (await http.post("/v1/embeddings", json=body)).status_code == 401
    http.headers["authorization"] = "Bearer ours"
    for path in ("/v1/embeddings", "/tokenize"):
        response = await http.post(path, json=body)
        assert (response.content, response.headers["retry-after"]) == (b'{"data": [0.10]}', "17")
        assert seen.pop() == (path, "Bearer theirs", body)
    assert (await http.post("/v1/completions", json=body)).status_code == 404
    assert (await http.post("/v1/embeddings", json=body | {"abstention": True})).status_code == 400
    assert seen == []
    missing = await http.post("/v1/rerank", json=body)
    assert (missing.status_code, missing.json()["error"]["message"]) == (404, "The upstream server has no such route")


async def test_each_new_fingerprint_is_logged_and_counted_once(caplog):
    def answer(body):
        reply = {"system_fingerprint": fingerprint}
        if body.get("stream"):
            return streamed(reply | {"choices": [piece("Paris", finish_reason="stop")]})
        return httpx.Response(200, json=reply | {"choices": [whole("Paris")]})

    http, before = client(upstreams.fronting(answer)), counted("upstream_changes")
    changes = []
    for fingerprint, fields in [  # noqa: B007
        ("fp_a", {}),
        ("fp_other", {"model": "another"}),
        ("fp_b", {}),
        ("fp_a", {}),
        ("fp_c", {"stream": True}),
    ]:
        (await http.post(CHAT, json=request(**fields))).raise_for_status()
        changes.append(counted("upstream_changes") - before)
    assert changes == [0, 0, 1, 1, 2]
    assert "has changed from 'fp_a' to 'fp_b'" in caplog.text


async def test_the_tokens_of_further_passes_are_counted_and_so_are_their_failures():
    def handle(sent):
        is_meta = json.loads(sent.content).get("max_tokens") == 1
        if is_meta and is_limited:
            return httpx.Response(429, json={"error": {"message": "Slow down"}})
        usage = counts(40 if is_meta else 9) | {"prompt_tokens_details": {"cached_tokens": 8}}
        return httpx.Response(200, json={"choices": [whole("Yes" if is_meta else "Paris")], "usage": usage})

    def figures():
        tokens = [counted("upstream_pass_tokens", kind=kind, **meta) for kind in ("prompt", "cached", "completion")]
        return [*tokens, counted("pass_failures", **meta)]

    meta, http = {"pass": "meta"}, client(fronting(handle))
    before = figures()
    for is_limited in (False, True):  # noqa: B007
        (await http.post(CHAT, json=request(abstention={"mode": "flag", "check": False}))).raise_for_status()
    assert [now - then for now, then in zip(figures(), before, strict=True)] == [40, 8, 2, 1]
    assert counted("upstream_pass_tokens", kind="prompt", **{"pass": "direct"}) == 0


async def test_the_metric_of_readiness_follows_the_upstream_and_recovers_unasked(monkeypatch):
    monkeypatch.setattr("knowsvc.core.service._RECOVERY_SECONDS", 0.01)
    replies = [httpx.Response(200, json={"data": []}), httpx.Response(503, text="Down")]
    service = fronting(lambda _: replies.pop())
    assert (await client(service).get("/ready")).status_code == 503
    assert REGISTRY.get_sample_value("knowsvc_ready") == 0
    async with service.running(), asyncio.timeout(10):
        while REGISTRY.get_sample_value("knowsvc_ready") == 0:
            await asyncio.sleep(0.01)
