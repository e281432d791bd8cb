"""HTTP to the upstream server. Whatever goes wrong there becomes an error that says whose fault it is."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager

import httpx
from httpx_sse import EventSource
from pydantic_core import to_json

from knowsvc.common import tracing
from knowsvc.common.addresses import split_url
from knowsvc.common.credentials import bearer, hiding_key
from knowsvc.engines.remote import replies
from knowsvc.engines.remote.replies import failed
from knowsvc.errors import EngineError, KnowsvcError
from knowsvc.protocol import Json
from knowsvc.settings import Settings

_CHAT = "chat/completions"
_MODELS_SECONDS = 10
# A token with its top logprobs takes under 1 KiB.
_MAX_REPLY_MIB = 256
# How the headers begin that tell a client whether and when to ask again.
_LIMIT_HEADERS = ("retry-after", "x-should-retry", "x-ratelimit-", "ratelimit", "anthropic-ratelimit-")


class Upstream:
    def __init__(self, url: str, settings: Settings) -> None:
        address, self._seconds = split_url(url), settings.upstream_timeout_seconds
        self._base = address.base
        headers = bearer(settings.upstream_key)
        headers["content-type"] = "application/json"
        self._http = httpx.AsyncClient(
            base_url=address.api_root,
            trust_env=not address.is_local,
            headers=headers,
            timeout=httpx.Timeout(None, connect=5),
            # uvicorn closes a connection that is idle for five seconds, and a request on it would be lost.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=2),
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def models(self) -> list[Json]:
        async with self._exchange("GET", "models", None, _MODELS_SECONDS) as response:
            models: list[Json] = replies.read(await response.aread(), response.status_code, replies.MODELS)["data"]
            return models

    async def complete(self, request: Json) -> Json:
        async with self._exchange("POST", _CHAT, request, self._seconds) as response:
            return replies.read(await response.aread(), response.status_code, replies.COMPLETION)

    async def pass_on(self, path: str, body: Json) -> tuple[bytes, dict[str, str]]:
        """The reply to a request on another route, as it came, and its headers about limits."""
        url = path.removeprefix("/v1/") if path.startswith("/v1/") else f"{self._base}{path}"
        async with self._exchange("POST", url, body, self._seconds) as response:
            content = await response.aread()
            if not response.is_success:
                raise replies.refusal(content, response.status_code)
            return content, _limits(response)

    async def stream(self, request: Json) -> AsyncGenerator[Json]:
        has_ended: dict[int, bool] = {}
        async with self._exchange("POST", _CHAT, request, self._seconds) as response:
            if not response.is_success:
                replies.read(await response.aread(), response.status_code, replies.CHUNK)
            # httpx-sse refuses a stream that a server or a proxy has labelled as something else.
            response.headers["content-type"] = "text/event-stream"
            async with aclosing(EventSource(response).aiter_sse()) as events:
                async for event in events:
                    if event.data.strip() == "[DONE]":
                        if not has_ended or not all(has_ended.values()):
                            raise failed("The upstream server's stream ended without a whole choice").without_retry()
                        return
                    if event.data:
                        chunk = replies.read(event.data, 200, replies.CHUNK)
                        for each in chunk["choices"]:
                            has_ended[each["index"]] = has_ended.get(each["index"]) or bool(each.get("finish_reason"))
                        yield chunk
        raise failed("The upstream server's stream broke off")

    @asynccontextmanager
    async def _exchange(
        self, method: str, path: str, body: Json | None, seconds: float
    ) -> AsyncIterator[httpx.Response]:
        """A response whose body is still to be read. All of it must have come within `seconds` of the request."""
        deadline = asyncio.get_running_loop().time() + seconds
        content = None if body is None else to_json(body, inf_nan_mode="null")
        request = self._http.build_request(method, path, content=content, headers=tracing.outgoing_headers())
        with hiding_key(self._http), _mapped(seconds):
            async with asyncio.timeout_at(deadline):
                response = await self._http.send(request, stream=True)
            async with aclosing(response):
                assert isinstance(response.stream, httpx.AsyncByteStream)
                response.stream = _BoundedStream(response.stream, deadline)
                try:
                    yield response
                except KnowsvcError as error:
                    if not response.is_success:
                        error.headers |= _limits(response)
                    raise


def _limits(response: httpx.Response) -> dict[str, str]:
    headers = response.headers.items()
    return {name: value for name, value in headers if name.startswith(_LIMIT_HEADERS) and value.isascii()}


class _BoundedStream(httpx.AsyncByteStream):
    """A body with a deadline and a largest size. httpx limits only each read, so a reply could trickle for ever."""

    def __init__(self, stream: httpx.AsyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    async def __aiter__(self) -> AsyncIterator[bytes]:
        parts, size = aiter(self._stream), 0
        while True:
            async with asyncio.timeout_at(self._deadline):
                part = await anext(parts, None)
            if part is None:
                return
            if (size := size + len(part)) > _MAX_REPLY_MIB * 2**20:
                raise failed(f"The upstream server's reply is over the limit of {_MAX_REPLY_MIB} MiB").without_retry()
            yield part

    async def aclose(self) -> None:
        await self._stream.aclose()


@contextmanager
def _mapped(seconds: float) -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise EngineError("The upstream server cannot be reached", code="upstream_unreachable", status=503) from error
    except (httpx.TimeoutException, TimeoutError) as error:
        message = f"The upstream server did not answer in time: the limit is {seconds:g} s"
        raise EngineError(message, code="upstream_timeout", status=504).without_retry() from error
    except httpx.HTTPError as error:
        raise failed("The connection to the upstream server broke") from error
