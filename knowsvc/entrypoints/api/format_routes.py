"""The routes of the Responses and Messages APIs. Each runs a chat request through the one pipeline."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Body, Request, Response

from knowsvc.chat.near_misses import refuse_near_misses
from knowsvc.chat.request import ChatRequest
from knowsvc.common.threads import off_the_loop, size_of
from knowsvc.core.counting import count_prompt
from knowsvc.engines.vllm.options import refuse_harmful
from knowsvc.entrypoints.api import chat_routes
from knowsvc.entrypoints.api.formats import messages_body, responses_body
from knowsvc.entrypoints.api.formats.encoding import Encoder
from knowsvc.entrypoints.api.formats.messages_reply import MessagesEncoder
from knowsvc.entrypoints.api.formats.responses_reply import ResponsesEncoder
from knowsvc.entrypoints.api.formats.responses_tools import is_hosted
from knowsvc.entrypoints.api.formats.translation import NotCarriedError, Translation
from knowsvc.entrypoints.api.http import ErrorReply, Route, documented_as, json_response, route_path, while_connected
from knowsvc.entrypoints.api.keys import options_of, require_verdict_free
from knowsvc.entrypoints.api.routes import service_of
from knowsvc.entrypoints.api.streams import NamedEventStream
from knowsvc.entrypoints.api.unscored import UnscoredResponse
from knowsvc.errors import RequestError
from knowsvc.protocol import WITHHOLDING_MODES, Json

router = APIRouter(route_class=Route)


class ApiFormat(NamedTuple):
    """An API's way to a chat request, and back from the pipeline's events."""

    translate: Callable[[Json], Translation]
    encoder: Callable[[Translation, ChatRequest], Encoder]
    id_prefix: str
    # The caller's name for each field of the chat request that has another.
    names: Mapping[str, str]


_RESPONSES = ApiFormat(responses_body.translate, ResponsesEncoder, "resp_", responses_body.NAMES)


def _messages_format(request: Request) -> ApiFormat:
    template = service_of(request).engine.model.template
    translate = partial(messages_body.translate, takes_later_system=template.takes_later_system)
    return ApiFormat(translate, MessagesEncoder, "msg_", messages_body.NAMES)


class MessagesErrorReply(ErrorReply):
    """An error in Anthropic's shape."""

    type: Literal["error"]


@router.post("/v1/responses")
async def responses(
    request: Request, body: Annotated[Json, documented_as(responses_body.DocumentedResponsesBody), Body()]
) -> Response:
    """OpenAI's Responses API, with `abstention` in the request and `knowledge` on the response."""
    if _is_for_vllms_store(request, body):
        return await _unscored(request, body, NotCarriedError("a response that vLLM stores", param="store"))
    if where := _tool_that_vllm_runs(request, body):
        return await _unscored(request, body, NotCarriedError("a tool that vLLM runs itself", param=where))
    return await _answer(request, body, _RESPONSES)


@router.post("/v1/messages", responses={"4XX": {"model": MessagesErrorReply}})
async def messages(
    request: Request, body: Annotated[Json, documented_as(messages_body.DocumentedMessagesBody), Body()]
) -> Response:
    """Anthropic's Messages API, with `abstention` in the request and `knowledge` on the message."""
    return await _answer(request, body, _messages_format(request))


@router.post("/v1/responses/input_tokens")
async def input_tokens(request: Request, body: Annotated[Json, Body()]) -> Response:
    """The size of a Responses request's prompt."""
    count = await _count(request, body, _RESPONSES)
    return json_response({"object": "response.input_tokens", "input_tokens": count})


@router.post("/v1/messages/count_tokens", responses={"4XX": {"model": MessagesErrorReply}})
async def count_tokens(request: Request, body: Annotated[Json, Body()]) -> Response:
    """The size of a Messages request's prompt."""
    try:
        count = await _count(request, body | {"max_tokens": 1}, _messages_format(request))
    except NotCarriedError as cause:
        # Such a request is vLLM's to answer, and so to count.
        if (route := request.app.state.stock_routes.get(route_path(request.scope))) is None:
            raise
        return UnscoredResponse(route.app, await request.body(), str(cause.param))
    return json_response({"input_tokens": count})


async def _count(request: Request, body: Json, api: ApiFormat) -> int:
    translation = await off_the_loop(size_of(body), api.translate, body | {"stream": None})
    with _under_callers_names(api.names):
        chat = chat_routes.parse(request, translation.chat_body).chat
        return await count_prompt(service_of(request).engine, chat)


async def _answer(request: Request, body: Json, api: ApiFormat) -> Response:
    try:
        translation = await off_the_loop(size_of(body), api.translate, body)
    except NotCarriedError as error:
        return await _unscored(request, body, error)
    with _under_callers_names(api.names):
        service, asked = service_of(request), chat_routes.parse(request, translation.chat_body)
        events = service.pipeline.run(replace(asked, id_prefix=api.id_prefix))
        encoder = api.encoder(translation, asked.chat)
        if asked.chat.streams:
            stream = encoder.stream(events)
            await while_connected(request.receive, anext(stream))
            return NamedEventStream(stream, service.settings.keep_alive_seconds)
        reply = await while_connected(request.receive, encoder.whole(events))
    return json_response(reply, headers=chat_routes.verdict_headers(reply.get("knowledge")))


async def _unscored(request: Request, body: Json, cause: NotCarriedError) -> Response:
    """On vLLM its own route can answer, unless the caller counts on a doubtful answer being withheld."""
    if (route := request.app.state.stock_routes.get(route_path(request.scope))) is None:
        raise cause
    if _withholds(request, body):
        message = f"{cause}. vLLM could answer without one, but not in a mode that withholds answers"
        raise RequestError(message, param=cause.param, code=cause.code)
    require_verdict_free(request.scope)
    refuse_near_misses(body)
    refuse_harmful(body)
    return UnscoredResponse(route.app, await request.body(), str(cause.param))


def _is_for_vllms_store(request: Request, body: Json) -> bool:
    """Only vLLM's route stores a response. That is the API's default, but a wish for a verdict outranks a default."""
    if not request.app.state.stock_routes or os.environ.get("VLLM_ENABLE_RESPONSES_API_STORE", "0") == "0":
        return False
    if body.get("store") is not None:
        return bool(body["store"])
    return body.get("abstention") is None and not _withholds(request, body)


def _tool_that_vllm_runs(request: Request, body: Json) -> str | None:
    """The first built-in tool's field, where vLLM was started with `--tool-server`."""
    if getattr(request.app.state, "tool_server", None) is None or not isinstance(body.get("tools"), list):
        return None
    for index, tool in enumerate(body["tools"]):
        if isinstance(tool, dict) and is_hosted(str(tool.get("type"))):
            return f"tools.{index}.type"
    return None


def _withholds(request: Request, body: Json) -> bool:
    return options_of(request.scope, body.get("abstention")).mode in WITHHOLDING_MODES


@contextmanager
def _under_callers_names(names: Mapping[str, str]) -> Iterator[None]:
    """An engine's refusal names a field of the chat request, which the caller never saw."""
    try:
        yield
    except RequestError as error:
        if name := names.get(field := (error.param or "").partition(".")[0]):
            text = str(error).replace(field, name) if "_" in field else str(error)
            raise RequestError(text, param=name, code=error.code, status=error.status) from error
        raise
