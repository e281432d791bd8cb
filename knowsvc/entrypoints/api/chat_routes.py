"""The routes that give a verdict. They take their body unchecked, since fields that we don't know must pass through."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from pydantic_core import to_json

from knowsvc.chat.request import ChatBody
from knowsvc.core import events
from knowsvc.core.pipeline import Lease
from knowsvc.entrypoints.api import chat_format
from knowsvc.entrypoints.api.http import Route, documented_as, json_response, while_connected
from knowsvc.entrypoints.api.keys import Role, caller_of, require
from knowsvc.entrypoints.api.routes import service_of
from knowsvc.entrypoints.api.streams import EventStream
from knowsvc.errors import RequestError
from knowsvc.protocol import Abstention, Json, Mode

router = APIRouter(route_class=Route)


class ChatCompletionBody(ChatBody):
    abstention: Abstention | bool | None = None


class ScoreBody(ChatCompletionBody):
    response: str


@router.post("/v1/chat/completions")
async def chat_completions(
    request: Request, body: Annotated[Json, documented_as(ChatCompletionBody), Body()]
) -> Response:
    """OpenAI's chat completion, with `abstention` in the request and `knowledge` on each choice."""
    service, asked = service_of(request), parse(request, body)
    if asked.chat.streams:
        chunks = chat_format.chunks(service.pipeline.run(asked), asked.chat)
        await while_connected(request.receive, anext(chunks))
        return EventStream(chunks, service.settings.keep_alive_seconds)
    completion = await completed(request, asked)
    return json_response(completion, headers=verdict_headers(completion["choices"][0].get("knowledge")))


@router.post("/v1/replies/score")
async def score_reply(request: Request, body: Annotated[Json, documented_as(ScoreBody), Body()]) -> Response:
    """The verdict on `response`, as if the model had just given it to this chat request."""
    return await scored(request, body)


def parse(request: Request, body: Json, default_mode: Mode | None = None) -> events.Request:
    if isinstance(options := body.get("abstention"), dict) and options.get("release") is not None:
        require(Role.ADMIN, request.scope, "abstention.release", param="abstention.release")
    return service_of(request).parse(body, caller_of(request.scope), default_mode)


def parse_logged(request: Request, body: Json) -> events.Request:
    """A request to score its `response`. That is no live answer, so it is neither filed nor counted."""
    if not isinstance(response := body.pop("response", None), str):
        raise RequestError("response must be a string: the reply to score", param="response")
    asked = parse(request, body | {"stream": None, "stream_options": None}, "flag")
    if asked.options.mode != "flag":
        raise RequestError("Only mode 'flag' can score a reply", param="abstention.mode")
    return replace(asked.as_test_traffic(), logged_reply=response)


async def completed(request: Request, asked: events.Request, lease: Lease | None = None) -> Json:
    running = service_of(request).pipeline.run(asked, lease)
    return await while_connected(request.receive, chat_format.completion(running, asked.chat))


async def scored(request: Request, body: Json, lease: Lease | None = None) -> Response:
    completion = await completed(request, parse_logged(request, body), lease)
    return json_response({"knowledge": completion["choices"][0]["knowledge"]})


def verdict_headers(knowledge: Json | None) -> dict[str, str]:
    if knowledge is None:
        return {}
    review = {"x-knowsvc-review-id": knowledge["review_id"]} if knowledge["review_id"] else {}
    return review | {
        "x-knowsvc-knows": to_json(knowledge["knows"]).decode(),
        "x-knowsvc-confidence": to_json(knowledge["confidence"]).decode(),
        "x-knowsvc-action": knowledge["action"],
    }
