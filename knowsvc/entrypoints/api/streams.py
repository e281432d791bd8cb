"""Server-sent events."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from fastapi import Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from knowsvc.entrypoints.api.http import as_knowsvc_error, encode, while_connected
from knowsvc.protocol import Json

_DATA = b"data: %b\n\n"


class EventStream(Response):
    """A response of server-sent events. However it ends, `chunks` is closed, and that stops the passes."""

    # sse-starlette is not used: it takes eight times this CPU time for a stream of 32 chunks, and importing it patches
    # uvicorn for the whole process, to end streams at a shutdown that should drain them.

    ending = b"data: [DONE]\n\n"

    def __init__(self, chunks: AsyncGenerator[Json | bytes | None], keep_alive_seconds: float) -> None:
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
            await write(self.ending, more=False)

    def frame(self, chunk: Json) -> bytes:
        return _DATA % encode(chunk)

    async def _relay(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        try:
            async for chunk in self._chunks:
                await write(_DATA % chunk if isinstance(chunk, bytes) else self.frame(chunk or {}))
        except Exception as error:
            await write(self.frame(as_knowsvc_error(error).body()))

    async def _keep_alive(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(self._keep_alive_seconds)
            await write(b": keep-alive\n\n")


class NamedEventStream(EventStream):
    """A stream whose events are named by their `type`, and whose last event says that it has ended."""

    ending = b""

    def frame(self, chunk: Json) -> bytes:
        return b"event: %b\n%b" % (chunk.get("type", "error").encode(), super().frame(chunk))
