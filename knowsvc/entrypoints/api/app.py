"""The stand-alone app: the shared routes, and those that vLLM would otherwise bring."""

import time

from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from knowsvc import __version__
from knowsvc.core.service import Service
from knowsvc.engines.remote.engine import RemoteEngine
from knowsvc.entrypoints.api import routes, upstream_routes
from knowsvc.entrypoints.api.http import ERROR_RESPONSES, Route, error_response, json_response
from knowsvc.entrypoints.api.keys import KeyGuard
from knowsvc.entrypoints.api.limits import Limits
from knowsvc.entrypoints.api.mounting import allow_origins, mount
from knowsvc.entrypoints.api.processes import Processes
from knowsvc.entrypoints.api.request_ids import RequestIds
from knowsvc.errors import RequestError
from knowsvc.protocol import Json

router = APIRouter(route_class=Route)


def create_app(service: Service) -> FastAPI:
    # The interactive docs pages would load their scripts from another host.
    app = FastAPI(title="knowsvc", version=__version__, docs_url=None, redoc_url=None)
    app.state.knowsvc = service
    app.state.started = int(time.time())
    processes = Processes()
    mount(app, processes)
    app.include_router(router, responses=ERROR_RESPONSES)
    if isinstance(service.engine, RemoteEngine):
        app.include_router(upstream_routes.router)
    app.add_middleware(Limits, settings=service.settings, processes=processes)
    app.add_middleware(KeyGuard, settings=service.settings, bound_to=service.settings.host)
    app.add_middleware(RequestIds)
    allow_origins(app, service.settings.cors_origins)

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.scope['path']}"
        return error_response(RequestError(message, status=error.status_code))

    return app


@router.get("/v1/models")
async def list_models(request: Request) -> Response:
    return routes.model_list(_cards(request))


@router.get("/v1/models/{name:path}")
async def show_model(name: str, request: Request) -> Response:
    return routes.model_named(name, _cards(request))


@router.get("/health")
async def health() -> Response:
    """200 while the process is alive."""
    return json_response({"status": "alive"})


@router.get("/metrics")
async def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def _cards(request: Request) -> list[Json]:
    card = {"object": "model", "created": request.app.state.started, "owned_by": "knowsvc"}
    return [{"id": name, **card} for name in routes.service_of(request).engine.model.names]
