"""The routes that knowsvc serves on every engine."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from knowsvc.chat.request import ChatRequest
from knowsvc.core.service import Service
from knowsvc.entrypoints.api.http import EventStream, Route, json_response, read_json, while_connected
from knowsvc.entrypoints.api.keys import Role, caller_of, require
from knowsvc.entrypoints.api.schema import takes_body
from knowsvc.errors import RequestError
from knowsvc.protocol import Abstention, Json
from knowsvc.releases import listing

router = APIRouter(route_class=Route)


class _Chat(ChatRequest):
    abstention: Abstention | bool | None = None


class _Scoring(_Chat):
    response: str


def service_of(request: Request) -> Service:
    service: Service = request.app.state.knowsvc
    return service


@router.post("/v1/chat/completions", openapi_extra=takes_body(_Chat))
async def chat_completions(request: Request) -> Response:
    """OpenAI's chat completion, with `abstention` in the request and `knowledge` on each choice."""
    service, body = service_of(request), await read_json(request)
    if isinstance(options := body.get("abstention"), dict) and options.get("release") is not None:
        require(Role.ADMIN, request.scope, "abstention.release", param="abstention.release")
    if body.get("stream") is True:
        chunks = service.stream(body, caller_of(request.scope))
        await while_connected(request.receive, anext(chunks))
        return EventStream(chunks, service.settings.keep_alive_seconds)
    completion = await while_connected(request.receive, service.complete(body, caller_of(request.scope)))
    return json_response(completion, headers=_verdict_headers(completion["choices"][0].get("knowledge")))


@router.post("/v1/replies/score", openapi_extra=takes_body(_Scoring))
async def score_reply(request: Request) -> Response:
    """The verdict on `response`, as if the model had just given it to this chat request."""
    return await scored(request)


async def scored(request: Request, member: str | None = None) -> Response:
    body = await read_json(request)
    if not isinstance(response := body.pop("response", None), str):
        raise RequestError("response must be a string: the reply to score", param="response")
    knowledge = await while_connected(request.receive, service_of(request).score(body, response, member))
    return json_response({"knowledge": knowledge.model_dump()})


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


def _verdict_headers(knowledge: Json | None) -> dict[str, str]:
    if knowledge is None:
        return {}
    review = {"x-knowsvc-review-id": knowledge["review_id"]} if knowledge["review_id"] else {}
    return review | {
        "x-knowsvc-knows": to_json(knowledge["knows"]).decode(),
        "x-knowsvc-confidence": to_json(knowledge["confidence"]).decode(),
        "x-knowsvc-action": knowledge["action"],
    }
