"""The route for readiness, and what other routes share."""

from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from knowsvc.core import certificates
from knowsvc.core.service import Service
from knowsvc.entrypoints.api.http import Route, json_response
from knowsvc.errors import NotFoundError
from knowsvc.protocol import Json

router = APIRouter(route_class=Route)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.knowsvc
    return service


def model_list(cards: list[Json]) -> Response:
    page = {"has_more": False, "first_id": cards[0]["id"], "last_id": cards[-1]["id"]}
    return json_response({"object": "list", "data": list(map(_for_both_apis, cards)), **page})


def model_named(name: str, cards: list[Json]) -> Response:
    for card in cards:
        if card["id"] == name:
            return json_response(_for_both_apis(card))
    raise NotFoundError(f"The model {name[:200]!r} does not exist", param="model", code="model_not_found")


def _for_both_apis(card: Json) -> Json:
    """OpenAI's card, with the fields of Anthropic's."""
    created_at = datetime.fromtimestamp(card["created"], UTC).isoformat()
    return card | {"type": "model", "display_name": card["id"], "created_at": created_at}


@router.get("/ready")
async def ready(request: Request) -> Response:
    """200 while the engine can answer."""
    service = service_of(request)
    await service.check_ready()
    releases = service.releases
    serving = {"release": releases.active.id, "model_key": releases.model.key}
    state = {"calibrating": service.calibrating, "uncertified": certificates.uncertified(service.config, releases)}
    return json_response({"status": "ready", **serving, **state})
