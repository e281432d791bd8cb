"""The route for readiness, and what other routes share."""

from fastapi import APIRouter, Request, Response

from knowsvc.core.service import Service
from knowsvc.entrypoints.api.http import Route, json_response
from knowsvc.errors import NotFoundError
from knowsvc.protocol import Json

router = APIRouter(route_class=Route)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.knowsvc
    return service


def model_named(name: str, cards: list[Json]) -> Response:
    for card in cards:
        if card["id"] == name:
            return json_response(card)
    raise NotFoundError(f"The model {name[:200]!r} does not exist", param="model", code="model_not_found")


@router.get("/ready")
async def ready(request: Request) -> Response:
    """200 while the engine can answer."""
    service = service_of(request)
    await service.engine.check_health()
    releases = service.releases
    releases.check_health()
    serving = {"release": releases.active.id, "model_key": releases.model.key}
    return json_response({"status": "ready", **serving, "calibrating": service.calibrating})
