"""Put knowsvc on an app: our own, or vLLM's."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI

from knowsvc.entrypoints.api import (
    chat_routes,
    decision_routes,
    internal_routes,
    label_routes,
    page_routes,
    release_routes,
    review_routes,
    routes,
)
from knowsvc.entrypoints.api.http import ERROR_RESPONSES, Route

_ROUTERS = (
    chat_routes.router,
    routes.router,
    release_routes.router,
    review_routes.router,
    decision_routes.router,
    label_routes.router,
    page_routes.router,
    internal_routes.router,
)


def mount(app: FastAPI) -> None:
    """Add the routes and the background jobs. `app.state.knowsvc` must be the service before the app starts."""
    for router in _ROUTERS:
        app.include_router(router, responses=ERROR_RESPONSES)
    own_lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[Any]:
        service = app.state.knowsvc
        async with own_lifespan(app) as state, service.running():
            yield state

    app.router.lifespan_context = lifespan


def is_ours(path: str) -> bool:
    return any(
        route.path_regex.match(path) for router in _ROUTERS for route in router.routes if isinstance(route, Route)
    )
