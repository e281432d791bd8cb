"""JSON in and out, errors in the shape of the route's API, and work that stops when its caller leaves."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from itertools import islice
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, PlainValidator
from pydantic_core import from_json, to_json
from starlette.datastructures import Headers, QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from knowsvc.common import telemetry
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.protocol import Json, invalid_field

logger = logging.getLogger(__name__)
_T = TypeVar("_T")
_ERROR_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    429: {"retry-after": "1"},
    503: {"retry-after": "5"},
}
# Once it is parsed, a body of tiny values takes 30 times its size in memory. These are counted before that.
_PART = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]')
_MOST_PARTS = 500_000


def route_path(scope: Scope) -> str:
    path: str = scope["path"]
    root = scope.get("root_path", "")
    return path.removeprefix(root) if path.startswith(f"{root}/") else path


async def read_json(request: Request) -> Json:
    sent = await request.body()
    if len(sent) > _MOST_PARTS:
        await asyncio.to_thread(_check_parts, sent)
    try:
        body = from_json(sent, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise RequestError(f"The body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise RequestError("The body must be a JSON object")
    return body


def _check_parts(sent: bytes) -> None:
    if next(islice(_PART.finditer(sent), _MOST_PARTS, None), None):
        telemetry.over_limit.labels("body").inc()
        message = f"The body's JSON is over the limit of {_MOST_PARTS} strings, commas and opening brackets"
        raise RequestError(message, code="body_too_large", status=413)


def json_response(body: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(body), status, headers, media_type="application/json")


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorReply(BaseModel):
    """An error in OpenAI's shape."""

    error: ErrorDetail


# Without this entry, /openapi.json would promise FastAPI's own 422, which no route sends.
ERROR_RESPONSES: dict[int | str, Json] = {"4XX": {"model": ErrorReply}}


def error_response(error: KnowsvcError) -> Response:
    return _ErrorResponse(error)


class _ErrorResponse(Response):
    """An error in Anthropic's shape on that API's routes, and in OpenAI's on every other."""

    def __init__(self, error: KnowsvcError) -> None:
        self.status_code, self.background, self._error = error.status, None, error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_anthropic = f"{route_path(scope)}/".startswith("/v1/messages/")
        body = self._error.anthropic_body() if is_anthropic else self._error.body()
        headers = _ERROR_HEADERS.get(self.status_code, {}) | self._error.headers
        await json_response(body, self.status_code, headers)(scope, receive, send)


class StrictBody(BaseModel):
    """The base of a JSON body that refuses unknown fields and values of the wrong type."""

    model_config = ConfigDict(strict=True, extra="forbid")


def documented_as(model: type[BaseModel]) -> PlainValidator:
    """Annotates a `Json` body that reaches its route unchecked, and that /openapi.json describes as `model`."""
    return PlainValidator(lambda body: body, json_schema_input_type=model)


class _JsonRequest(Request):
    """A request whose body is JSON whatever its Content-Type says, and whose empty parameters are left out."""

    @property
    def headers(self) -> Headers:
        return Headers(raw=[(b"content-type", b"application/json"), *self.scope["headers"]])

    @property
    def query_params(self) -> QueryParams:
        return QueryParams([pair for pair in super().query_params.multi_items() if pair[1]])

    async def json(self) -> Json:
        return await read_json(self)


class _FieldsRequest(_JsonRequest):
    """A request for a `StrictBody`. An empty body gives no fields, so the error names the first one that is needed."""

    async def body(self) -> bytes:
        return await super().body() or b"{}"


class Route(APIRoute):
    """A route that handles its own errors, so that they have one shape in our app and in vLLM's."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        takes_fields = self.body_field and isinstance(self.body_field.field_info.annotation, type(StrictBody))
        request_class = _FieldsRequest if takes_fields else _JsonRequest

        async def handle(request: Request) -> Response:
            try:
                return await handler(request_class(request.scope, request.receive))
            except Exception as error:
                return _failure_response(error)

        return handle


async def while_connected(receive: Receive, work: Awaitable[_T]) -> _T:
    """Await `work`, but cancel it if the caller leaves. The request's body must be read by now."""

    async def left() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.create_task(left())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


def encode(body: Json) -> bytes:
    return to_json(body, inf_nan_mode="null")


def _failure_response(caught: BaseException) -> Response:
    # FastAPI wraps whatever fails while it reads a body.
    error = (caught.__cause__ or caught) if isinstance(caught, HTTPException) else caught
    has_left = isinstance(error, ClientDisconnect)
    response = Response(status_code=499) if has_left else error_response(as_knowsvc_error(error))
    # Their frames hold the request and themselves, in cycles that would keep a large body until the next collection.
    for each in (caught, error):
        each.__traceback__ = each.__context__ = each.__cause__ = None
    return response


def as_knowsvc_error(error: BaseException) -> KnowsvcError:
    if isinstance(error, KnowsvcError):
        return error
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        _, *location = first["loc"]
        return invalid_field(location, first) if location else RequestError("The body must be a JSON object")
    logger.error("A request failed", exc_info=error)
    return KnowsvcError("The server failed. Its log has the cause")
