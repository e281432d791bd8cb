"""The routes that only knowsvc's own commands use. They are internal: any version may change them."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from knowsvc.entrypoints.api.http import Route, json_response, read_json, while_connected
from knowsvc.entrypoints.api.inputs import body_of
from knowsvc.entrypoints.api.routes import scored, service_of
from knowsvc.releases import verification

router = APIRouter(prefix="/internal", route_class=Route, include_in_schema=False)


class _Loading(BaseModel):
    # The release that the trainer began from.
    release: str


@router.get("/members")
async def show_room(request: Request) -> Response:
    engine = service_of(request).engine
    return json_response(engine.training_room()._asdict() | {"has_states": engine.model.has_states})


@router.put("/members/{member_id}")
async def load(member_id: str, request: Request) -> Response:
    await service_of(request).releases.load_member(member_id, (await body_of(request, _Loading)).release)
    return json_response({"id": member_id})


@router.delete("/members/{member_id}")
async def unload(member_id: str, request: Request) -> Response:
    await service_of(request).releases.members.unload(member_id)
    return json_response({"id": member_id, "deleted": True})


@router.get("/members/{member_id}/reference")
async def reference(member_id: str, request: Request) -> Response:
    service = service_of(request)
    async with service.releases.lease_member(member_id) as loaded:
        return json_response((await verification.record(service.engine, loaded)).model_dump())


@router.post("/members/{member_id}/replies/score")
async def score(member_id: str, request: Request) -> Response:
    return await scored(request, member_id)


@router.post("/members/{member_id}/chat/completions")
@router.post("/members/{member_id}/states/chat/completions")
@router.post("/states/chat/completions")
async def complete(request: Request) -> Response:
    """Under `states`, each choice also has its hidden state."""
    body, member = await read_json(request) | {"stream": None}, request.path_params.get("member_id")
    show_state = request.scope["path"].endswith("/states/chat/completions")
    completing = service_of(request).complete(body, member=member, show_state=show_state)
    return json_response(await while_connected(request.receive, completing))
