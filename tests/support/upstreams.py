"""The whole app in front of an upstream whose every reply a test writes."""

import json

import httpx

from knowsvc.core.service import Service
from knowsvc.engines.base import logprob_entry
from knowsvc.engines.remote.engine import RemoteEngine
from knowsvc.engines.remote.upstream import Upstream
from knowsvc.entrypoints.api.app import create_app
from knowsvc.settings import Settings
from tests.support.scripted import ScriptedEngine

_TOP = [("Yes", -1.0), ("No", -1.5), *((letter, -3.0) for letter in "abcd")]


def fronting(answer, **settings):
    """A service whose upstream calls `answer` with each request's body, but for the passes of one token."""
    chosen = Settings(**settings)
    upstream = Upstream("http://127.0.0.1:1", chosen)

    def handle(request):
        body = json.loads(request.content)
        if body.get("max_tokens") == 1:
            return httpx.Response(200, json={"choices": [whole("Yes")]})
        return answer(body)

    upstream._http._transport = httpx.MockTransport(handle)
    return Service(RemoteEngine(upstream, ScriptedEngine().model, is_vllm=False), chosen)


def client(service):
    return httpx.AsyncClient(transport=httpx.ASGITransport(create_app(service)), base_url="http://localhost")


def logprobs(text, logprob=-0.5):
    return {"content": [logprob_entry(text, logprob, _TOP)] if text else []}


def whole(text, index=0, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    return {"index": index, "message": message, "logprobs": logprobs(text), "finish_reason": finish_reason}


def piece(text, index=0, finish_reason=None):
    return {"index": index, "delta": {"content": text}, "logprobs": logprobs(text), "finish_reason": finish_reason}


def counts(prompt_tokens=9):
    return {"prompt_tokens": prompt_tokens, "completion_tokens": 2, "total_tokens": prompt_tokens + 2}


def streamed(*chunks):
    return httpx.Response(200, text="".join(f"data: {each}\n\n" for each in (*map(json.dumps, chunks), "[DONE]")))


def chunks_of(response):
    lines = (line.removeprefix("data: ") for line in response.text.splitlines() if line.startswith("data: {"))
    return list(map(json.loads, lines))
