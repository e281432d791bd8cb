"""The route for readiness, and the way from a request to its service."""

from fastapi import APIRouter, Request, Response

from knowsvc.core.service import Service
from knowsvc.entrypoints.api.http import Route, json_response

router = APIRouter(route_class=Route)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.knowsvc
    return service


@router.get("/ready")
async def ready(request: Request) -> Response:
    """200 while the engine can answer."""
    service = service_of(request)
    await service.engine.check_health()
    releases = service.releases
    releases.check_health()
    return json_response({"status": "ready", "release": releases.active.id, "model_key": releases.model.key})
