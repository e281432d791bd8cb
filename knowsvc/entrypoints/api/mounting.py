"""Put knowsvc on an app: our own, or vLLM's."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.middleware.cors import CORSMiddleware

from knowsvc.common.logs import keep_urls_private
from knowsvc.entrypoints.api import (
    chat_routes,
    decision_routes,
    format_routes,
    internal_routes,
    label_routes,
    page_routes,
    release_routes,
    review_routes,
    routes,
)
from knowsvc.entrypoints.api.http import ERROR_RESPONSES, Route
from knowsvc.entrypoints.api.processes import Processes
from knowsvc.entrypoints.api.redirects import RelativeRedirects
from knowsvc.entrypoints.api.request_ids import REQUEST_ID_HEADERS
from knowsvc.entrypoints.api.self_calibration import CountTraffic, self_calibrating
from knowsvc.entrypoints.api.stopping import when_told_to_stop
from knowsvc.entrypoints.api.traces import Traces, exporting
from knowsvc.evaluation.unattended.pacing import Traffic

_ROUTERS = (
    chat_routes.router,
    format_routes.router,
    routes.router,
    release_routes.router,
    review_routes.router,
    decision_routes.router,
    label_routes.router,
    page_routes.router,
    internal_routes.router,
)
_READABLE_HEADERS = [
    "retry-after",
    "x-should-retry",
    *REQUEST_ID_HEADERS,
    *(f"x-knowsvc-{name}" for name in ("knows", "confidence", "action", "review-id", "unscored")),
]


def mount(app: FastAPI, processes: Processes) -> None:
    """Add the routes and the background jobs. `app.state.knowsvc` must be the service before the app starts."""
    keep_urls_private()
    # Ours replace vLLM's routes of the same paths, which still serve the requests that we cannot.
    app.state.stock_routes = {route.path: route for route in app.routes if isinstance(route, APIRoute)}
    for router in _ROUTERS:
        app.include_router(router, responses=ERROR_RESPONSES)
    app.add_middleware(RelativeRedirects)
    app.state.span_exporter = None
    app.add_middleware(Traces)
    own_lifespan, traffic = app.router.lifespan_context, Traffic()
    app.add_middleware(CountTraffic, traffic=traffic)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[Any]:
        service = app.state.knowsvc
        async with (
            own_lifespan(app) as state,
            exporting(app),
            service.running(is_first=processes.is_first),
            self_calibrating(service, traffic) if processes.is_first else nullcontext(),
            processes.running(service, traffic),
        ):
            with when_told_to_stop(service.reviews.long_polls.stop):
                yield state

    app.router.lifespan_context = lifespan


def allow_origins(app: FastAPI, origins: Sequence[str]) -> None:
    """Let pages of these origins call the routes. Add it last, since a browser's preflight has no key."""
    if origins:
        options: dict[str, Any] = {"allow_methods": ["*"], "allow_headers": ["*"], "expose_headers": _READABLE_HEADERS}
        app.add_middleware(CORSMiddleware, allow_origins=origins, **options)


def is_ours(path: str) -> bool:
    return any(
        route.path_regex.match(path) for router in _ROUTERS for route in router.routes if isinstance(route, Route)
    )
