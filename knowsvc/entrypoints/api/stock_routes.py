"""vLLM's own routes give no verdict. A request that expects one there is refused, never silently ignored."""

import json

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from knowsvc.engines.vllm.options import refuse_harmful
from knowsvc.entrypoints.api.http import error_response, route_path
from knowsvc.entrypoints.api.limits import replaying
from knowsvc.entrypoints.api.mounting import is_ours
from knowsvc.errors import KnowsvcError, RequestError

_PRIORITY_HEADER = b"x-vllm-priority"


class StockRouteGuard:
    """Middleware for vLLM's own routes, which checks each request and holds off swaps while it runs."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST" or is_ours(route_path(scope)):
            return await self._app(scope, receive, send)
        scope["headers"] = [header for header in scope["headers"] if header[0] != _PRIORITY_HEADER]
        try:
            # vLLM's routes share our weights, so a swap waits for their requests, and those wait for a swap.
            async with scope["app"].state.knowsvc.releases.lease():
                return await self._checked(scope, receive, send)
        except KnowsvcError as error:
            return await error_response(error)(scope, receive, send)

    async def _checked(self, scope: Scope, receive: Receive, send: Send) -> None:
        if Headers(scope=scope).get("content-type", "").startswith("multipart/"):
            return await self._app(scope, receive, send)
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return None
        _check(body, route_path(scope))
        return await self._app(scope, replaying(body, receive), send)


def _check(body: bytes, path: str) -> None:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        return  # The route itself says what is wrong.
    if isinstance(request, dict):
        if request.get("abstention") is not None:
            raise RequestError(f"{path} would ignore abstention: use /v1/chat/completions", param="abstention")
        refuse_harmful(request)
