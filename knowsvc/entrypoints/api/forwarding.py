"""Send the requests that concern the whole server to its first API process."""

import asyncio

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowsvc.common import telemetry
from knowsvc.entrypoints.api.http import error_response, route_path, while_connected
from knowsvc.entrypoints.api.limits import replaying
from knowsvc.entrypoints.api.processes import Processes
from knowsvc.errors import KnowsvcError

_OF_THE_FIRST = ("/v1/releases", "/internal/members", "/ready", "/metrics")
# The parts of a scope that describe its request. The rest belongs to the process that took it.
_DESCRIBING = (
    *("type", "asgi", "http_version", "method", "scheme", "path", "raw_path", "root_path", "query_string", "headers"),
    *("client", "server", "knowsvc."),
)


class Forwarding:
    """Middleware for a request whose key has been checked, and whose body's size."""

    def __init__(self, app: ASGIApp, processes: Processes, host: ASGIApp) -> None:
        self._app = app
        self._processes = processes
        self._host = host
        processes.serve_forwarded = self._serve_forwarded

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._processes.count == 1 or scope["type"] != "http" or not route_path(scope).startswith(_OF_THE_FIRST):
            return await self._app(scope, receive, send)
        if self._processes.is_first:
            return await self._serve(scope, receive, send)
        described = {name: value for name, value in scope.items() if name.startswith(_DESCRIBING)}
        try:
            body = await Request(scope, receive).body() if scope["method"] in ("POST", "PUT") else b""
            messages = await while_connected(receive, self._processes.first.call("serve", described, body))
        except ClientDisconnect:
            return None
        except KnowsvcError as error:
            return await error_response(error)(scope, receive, send)
        for message in messages:
            await send(message)
        return None

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not route_path(scope).startswith("/metrics"):
            return await self._app(scope, receive, send)
        metrics = await asyncio.to_thread(telemetry.of_all_processes)
        return await Response(metrics, media_type=CONTENT_TYPE_LATEST)(scope, receive, send)

    async def _serve_forwarded(self, described: Scope, body: bytes) -> list[Message]:
        """None of these routes streams. If the caller leaves, this is cancelled."""
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._serve({**described, "app": self._host}, replaying(body, asyncio.Future[Message]), keep)
        return messages
