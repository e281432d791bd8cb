"""A request on one of vLLM's own routes, where it gets no verdict."""

from fastapi import Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowsvc.entrypoints.api.http import error_response
from knowsvc.entrypoints.api.limits import replaying
from knowsvc.errors import KnowsvcError

_PRIORITY_HEADER = b"x-vllm-priority"


async def serve_unscored(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """vLLM's routes share our weights, so a swap waits for their requests, and those wait for a swap."""
    scope["headers"] = [header for header in scope["headers"] if header[0] != _PRIORITY_HEADER]
    try:
        async with scope["app"].state.knowsvc.releases.lease():
            await app(scope, receive, send)
    except KnowsvcError as error:
        await error_response(error)(scope, receive, send)


class UnscoredResponse(Response):
    """Whatever vLLM's route answers to a body that ours has read. A header names the field that sent it there."""

    def __init__(self, route: ASGIApp, body: bytes, cause: str) -> None:
        self.background, self._route, self._body, self._cause = None, route, body, cause

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marking(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["x-knowsvc-unscored"] = self._cause
            await send(message)

        await serve_unscored(self._route, scope, replaying(self._body, receive), marking)
