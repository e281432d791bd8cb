"""JSON in and out, errors in OpenAI's shape, and work that stops when its caller leaves."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.protocol import Json

logger = logging.getLogger(__name__)
_T = TypeVar("_T")


def route_path(scope: Scope) -> str:
    path: str = scope["path"]
    root = scope.get("root_path", "")
    return path.removeprefix(root) if path.startswith(f"{root}/") else path


async def read_json(request: Request) -> Json:
    try:
        body = from_json(await request.body(), allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise RequestError(f"The body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise RequestError("The body must be a JSON object")
    return body


def json_response(body: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(body), status, headers, media_type="application/json")


def error_response(error: KnowsvcError) -> Response:
    headers = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "5"}}
    return json_response(error.body(), error.status, headers.get(error.status))


class Route(APIRoute):
    """A route that handles its own errors, so that it answers alike in our app and in vLLM's."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(request)
            except ClientDisconnect:
                return Response(status_code=499)
            except Exception as error:
                return error_response(_as_knowsvc_error(error))

        return handle


async def while_connected(receive: Receive, work: Awaitable[_T]) -> _T:
    """Await `work`, but cancel it if the caller leaves. The request's body must be read by now."""

    async def left() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.create_task(left())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


class EventStream(Response):
    """Server-sent events. However the response ends, `chunks` is closed, and that stops the passes."""

    def __init__(self, chunks: AsyncGenerator[Json | None], keep_alive_seconds: float) -> None:
        self.status_code = 200
        self.background = None
        self.init_headers(
            {"content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache", "x-accel-buffering": "no"}
        )
        self._chunks = chunks
        self._keep_alive_seconds = keep_alive_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": more})

        async with aclosing(self._chunks):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            keeping_alive = asyncio.create_task(self._keep_alive(write))
            try:
                await while_connected(receive, self._relay(write))
            except (ClientDisconnect, OSError):
                return
            finally:
                keeping_alive.cancel()
            await write(b"data: [DONE]\n\n", more=False)

    async def _relay(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        try:
            async for chunk in self._chunks:
                await write(b"data: %b\n\n" % _encode(chunk))
        except Exception as error:
            await write(b"data: %b\n\n" % _encode(_as_knowsvc_error(error).body()))

    async def _keep_alive(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(self._keep_alive_seconds)
            await write(b": keep-alive\n\n")


def _encode(body: Json | None) -> bytes:
    return to_json(body, inf_nan_mode="null")


def _as_knowsvc_error(error: Exception) -> KnowsvcError:
    if isinstance(error, KnowsvcError):
        return error
    logger.error("A request failed", exc_info=error)
    return KnowsvcError("The server failed. Its log has the cause")
