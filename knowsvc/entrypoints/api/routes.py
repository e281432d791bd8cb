"""The routes for readiness and for releases."""

import asyncio

from fastapi import APIRouter, Request, Response

from knowsvc.core.service import Service
from knowsvc.entrypoints.api.http import Route, json_response
from knowsvc.releases import listing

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


@router.get("/v1/releases")
async def list_releases(request: Request) -> Response:
    releases = service_of(request).releases
    data = await asyncio.to_thread(listing.summaries, releases.registry, releases.model)
    return json_response({"active": releases.active.id, "data": data})


@router.get("/v1/releases/{release_id}")
async def show_release(release_id: str, request: Request) -> Response:
    releases = service_of(request).releases
    return json_response(await asyncio.to_thread(listing.details, releases.registry, release_id, releases.model))


@router.post("/v1/releases/rollback")
async def roll_back(request: Request) -> Response:
    """Undo the last promotion."""
    return json_response({"active": (await service_of(request).releases.rollback()).id})


@router.post("/v1/releases/{release_id}/promote")
async def promote(release_id: str, request: Request) -> Response:
    """Answers once the release serves."""
    return json_response({"active": (await service_of(request).releases.promote(release_id)).id})
