"""vLLM's own routes give no verdict. A request that expects one there is refused, never silently ignored."""

import json
import logging
import re
from collections.abc import Mapping

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from knowsvc.chat.near_misses import refuse_near_misses
from knowsvc.common.config import Config
from knowsvc.engines.vllm.options import refuse_harmful
from knowsvc.entrypoints.api.http import ERROR_RESPONSES, Route, route_path
from knowsvc.entrypoints.api.keys import require_verdict_free
from knowsvc.entrypoints.api.limits import replaying
from knowsvc.entrypoints.api.mounting import is_ours
from knowsvc.entrypoints.api.routes import model_list, model_named
from knowsvc.entrypoints.api.unscored import serve_unscored
from knowsvc.errors import RequestError
from knowsvc.protocol import Json

logger = logging.getLogger(__name__)
router = APIRouter(route_class=Route, responses=ERROR_RESPONSES)

# These routes give no text that the model wrote. Any other is taken to, so that a new one is not overlooked.
_GIVES_NO_ANSWER = re.compile(
    r"/(?:ping|(?:de)?tokenize|(?:de)?render|cancel|embed(?:dings)?|pooling|classify|score|rerank"
    r"|(?:un)?load_lora_adapter|(?:is_scaling|scale)_elastic_ep|(?:start|stop)_profile|abort_requests)$"
)


@router.get("/v1/models")
async def list_models(request: Request) -> Response:
    return model_list(await _cards(request))


@router.get("/v1/models/{name:path}")
async def show_model(name: str, request: Request) -> Response:
    return model_named(name, await _cards(request))


async def _cards(request: Request) -> list[Json]:
    """vLLM's own list, which has the operator's adapters too."""
    listed = await request.app.state.stock_routes["/v1/models"].endpoint(request)
    return list(json.loads(listed.body)["data"])


def warn_of_unscored(routes: Mapping[str, APIRoute], config: Config) -> None:
    if any(profile.withholds for profile in config.profiles.values()):
        paths = (path for path, route in routes.items() if "POST" in route.methods and not is_ours(path))
        logger.warning(
            "These routes of vLLM's give no verdict, so they deliver every answer whatever the mode: %s. "
            "They refuse a named key whose profile withholds",
            ", ".join(sorted(path for path in paths if not _GIVES_NO_ANSWER.search(path))),
        )


class StockRouteGuard:
    """Middleware for vLLM's own routes, which checks each request and holds off swaps while it runs."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST" or is_ours(route_path(scope)):
            return await self._app(scope, receive, send)
        return await serve_unscored(self._checked, scope, receive, send)

    async def _checked(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _GIVES_NO_ANSWER.search(route_path(scope)):
            require_verdict_free(scope)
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
        refuse_near_misses(request)
        refuse_harmful(request)
