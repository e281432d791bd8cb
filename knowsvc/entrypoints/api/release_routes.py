"""The routes for releases. Without `profile`, they act on the key's default one."""

import asyncio

from fastapi import APIRouter, Request, Response

from knowsvc.entrypoints.api.http import Route, json_response
from knowsvc.entrypoints.api.keys import caller_of, profile_of
from knowsvc.entrypoints.api.routes import service_of
from knowsvc.releases import listing
from knowsvc.releases.format import BASE

router = APIRouter(route_class=Route)


@router.get("/v1/releases")
async def list_releases(request: Request, profile: str | None = None) -> Response:
    releases, name = service_of(request).releases, profile_of(request.scope, profile).name
    wanted = [name] if profile else caller_of(request.scope).profiles
    data = await asyncio.to_thread(listing.summaries, releases.registry, releases.model)
    data = listing.within(data, wanted, {releases.of(each).id for each in wanted or ()})
    changes = await asyncio.to_thread(listing.changes, releases.registry, name)
    return json_response({"active": releases.of(name).id, "profile": name, "data": data, "changes": changes})


@router.get("/v1/releases/{release_id}")
async def show_release(release_id: str, request: Request) -> Response:
    releases = service_of(request).releases
    releases.check_visible(release_id, caller_of(request.scope).profiles)
    return json_response(await asyncio.to_thread(listing.details, releases.registry, release_id, releases.model))


@router.post("/v1/releases/rollback")
async def roll_back(request: Request, profile: str | None = None) -> Response:
    """Undo the profile's last promotion. That of `default` may be one of weights, which all profiles share."""
    name = profile_of(request.scope, profile).name
    active = await service_of(request).releases.rollback(name, by=_who(request))
    return json_response({"active": active.id, "profile": name})


@router.post("/v1/releases/{release_id}/promote")
async def promote(release_id: str, request: Request, profile: str | None = None, force: bool = False) -> Response:
    """Answers once the release serves. With `force`, a named profile may be left without its own calibration."""
    releases = service_of(request).releases
    releases.check_visible(release_id, caller_of(request.scope).profiles)
    if profile or release_id == BASE:
        profile = profile_of(request.scope, profile).name
    name = profile_of(request.scope, await releases.target(release_id, profile)).name
    active = await releases.promote(release_id, name, force=force, by=_who(request))
    return json_response({"active": active.id, "profile": name})


def _who(request: Request) -> str:
    """A key that has no name goes by the start of its digest."""
    caller = caller_of(request.scope)
    return f"key {caller.name or caller.owner[:8]}" if caller.owner else "a caller with no key"
