"""The routes that only knowsvc's own commands use. They are internal: any version may change them."""

from fastapi import APIRouter, Request, Response

from knowsvc.core import certificates, recording
from knowsvc.core.diagnosis import Finding, diagnose
from knowsvc.entrypoints.api import chat_routes
from knowsvc.entrypoints.api.http import Route, StrictBody, json_response, read_json, while_connected
from knowsvc.entrypoints.api.keys import options_of
from knowsvc.entrypoints.api.routes import service_of
from knowsvc.protocol import Json
from knowsvc.releases import verification

router = APIRouter(prefix="/internal", route_class=Route, include_in_schema=False)


class _Loading(StrictBody):
    # The release that the trainer began from.
    release: str
    # The English meta instruction, where it is not that release's own.
    meta_prompt: str | None = None


@router.get("/members")
async def show_room(request: Request) -> Response:
    return json_response(service_of(request).engine.training_room()._asdict())


@router.put("/members/{member_id}")
async def load(member_id: str, body: _Loading, request: Request) -> Response:
    await service_of(request).releases.load_member(member_id, body.release, body.meta_prompt)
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
    body = await _for_fitting(request)
    return await chat_routes.scored(request, body, service_of(request).releases.lease_member(member_id))


@router.post("/members/{member_id}/chat/completions")
async def complete(member_id: str, request: Request) -> Response:
    asked = chat_routes.parse(request, await _for_fitting(request)).as_test_traffic()
    lease = service_of(request).releases.lease_member(member_id)
    return json_response(await chat_routes.completed(request, asked, lease))


@router.get("/diagnosis")
async def diagnosis(request: Request) -> Response:
    service = service_of(request)
    async with service.releases.lease() as release:
        findings = await diagnose(service.engine, release.calibration)
    for profile in certificates.uncertified(service.config, service.releases):
        findings.append(Finding(check="max_risk", status="fails", detail=f"{certificates.advice(profile)}."))
    return json_response({"model": service.engine.model.names[0], "findings": [each.model_dump() for each in findings]})


@router.get("/recordings")
async def show_states(request: Request) -> Response:
    return json_response({"no_states": service_of(request).engine.model.no_states})


@router.post("/recordings")
@router.post("/members/{member_id}/recordings")
async def record(request: Request) -> Response:
    """All that the model shows for a chat request, or for its `response` where it has one."""
    service, body = service_of(request), await _for_fitting(request)
    asked = (chat_routes.parse_logged if "response" in body else chat_routes.parse)(request, body).as_test_traffic()
    member_id, releases = request.path_params.get("member_id"), service.releases
    lease = releases.lease_member(member_id) if member_id else releases.lease(asked.options.release, asked.profile)
    async with lease as release:
        recorded = await while_connected(request.receive, recording.record(service.pipeline.preparer, asked, release))
    return json_response(recorded.to_wire())


async def _for_fitting(request: Request) -> Json:
    """The body of a request whose answer a fit will read. Whatever the profile's defaults, that needs every signal."""
    body = await read_json(request)
    options = body.get("abstention") or {}
    if isinstance(options, dict) and options.get("mode") != "off":
        options = {"decide": "after", "meta": True} | options
        # No risk can be certified before the fit, so a threshold takes the place of the profile's bound.
        if "max_risk" not in options and options_of(request.scope, options).max_risk:
            options["min_confidence"] = service_of(request).settings.min_confidence
    return body | {"stream": None, "abstention": options}
