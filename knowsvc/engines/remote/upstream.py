"""HTTP to the upstream server. Whatever goes wrong there becomes an error that says whose fault it is."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import httpx
from httpx_sse import EventSource
from pydantic_core import from_json, to_json

from knowsvc.common.addresses import split_url
from knowsvc.engines.vllm.dialect import translated
from knowsvc.errors import EngineError, KnowsvcError
from knowsvc.protocol import Json
from knowsvc.settings import Settings

_CHAT = "chat/completions"


class Upstream:
    def __init__(self, url: str, settings: Settings) -> None:
        address = split_url(url)
        key = {"authorization": f"Bearer {settings.upstream_key.get_secret_value()}"} if settings.upstream_key else {}
        try:
            self._http = httpx.AsyncClient(
                base_url=address.api_root,
                trust_env=not address.is_local,
                headers={"content-type": "application/json", **key},
                timeout=httpx.Timeout(settings.upstream_timeout_seconds, connect=5),
                # uvicorn closes a connection that is idle for five seconds, and a request on it would be lost.
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=2),
            )
        except httpx.InvalidURL as error:
            raise KnowsvcError(f"--upstream is not a URL: {error}") from None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def models(self) -> list[Json]:
        with _mapped():
            models: list[Json] = _body(await self._http.get("models", timeout=10), "data")["data"]
            return models

    async def complete(self, request: Json) -> Json:
        with _mapped():
            return _body(await self._http.post(_CHAT, content=to_json(request, inf_nan_mode="null")), "choices")

    async def stream(self, request: Json) -> AsyncGenerator[Json]:
        with _mapped():
            async with self._http.stream("POST", _CHAT, content=to_json(request, inf_nan_mode="null")) as response:
                if not response.is_success:
                    await response.aread()
                    _body(response, "choices")
                # httpx-sse refuses a stream that a server or a proxy has labelled as something else.
                response.headers["content-type"] = "text/event-stream"
                async with aclosing(EventSource(response).aiter_sse()) as events:
                    async for event in events:
                        if event.data.strip() == "[DONE]":
                            return
                        if event.data:
                            yield _checked(_parsed(event.data), 200, "choices")
        raise EngineError("The upstream server's stream broke off", code="upstream_failed", status=502)


def _body(response: httpx.Response, field: str) -> Json:
    return _checked(_parsed(response.content), response.status_code, field)


def _parsed(data: str | bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:
        return None


def _checked(body: Any, status: int, field: str) -> Json:
    if status == 200 and isinstance(body, dict) and isinstance(body.get(field), list):
        return body
    if status in (401, 403):
        raise EngineError(
            "The upstream server refused our key: set KNOWSVC_UPSTREAM_KEY", code="upstream_failed", status=502
        )
    error = body.get("error", body) if isinstance(body, dict) else None
    if not isinstance(error, dict) or not isinstance(error.get("message"), str):
        raise EngineError(
            f"The upstream server answered {status}, and not in OpenAI's shape", code="upstream_failed", status=502
        )
    if status == 200 and isinstance(error.get("code"), int):  # An error inside a stream.
        status = error["code"]
    if 400 <= status < 500 or status == 501:
        raise translated(error["message"], status, error.get("param"))
    raise EngineError(f"The upstream server failed: {error['message']}", code="upstream_failed", status=502)


@contextmanager
def _mapped() -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise EngineError("The upstream server cannot be reached", code="upstream_unreachable", status=503) from error
    except httpx.TimeoutException as error:
        raise EngineError("The upstream server did not answer in time", code="upstream_timeout", status=504) from error
    except httpx.HTTPError as error:
        raise EngineError("The connection to the upstream server broke", code="upstream_failed", status=502) from error
