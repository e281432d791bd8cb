"""The routes for releases."""

import asyncio

from fastapi import APIRouter, Request, Response

from knowsvc.entrypoints.api.http import Route, json_response
from knowsvc.entrypoints.api.routes import service_of
from knowsvc.releases import listing

router = APIRouter(route_class=Route)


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
