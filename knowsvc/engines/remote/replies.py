"""Read what an upstream server sends. Each field that knowsvc relies on is checked, and every other passes through."""

import re
from typing import Annotated, Any, Required

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json
from typing_extensions import TypedDict

from knowsvc.engines.vllm.dialect import translated
from knowsvc.errors import EngineError, KnowsvcError, NotFoundError, RequestError
from knowsvc.protocol import Json

# Any finish reason that is not known to be the model's own marks an answer as cut off.
_OTHER_NAMES_FOR_STOP = ("eos", "eos_token", "stop_sequence", "end_turn")
# A code is a name. Anything else in its place could be text, which a withheld answer's error must not hold.
_CODE = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class _Alternative(TypedDict, total=False):
    token: str | None
    logprob: float | None
    bytes: list[Annotated[int, Field(ge=0, le=255)]] | None


class _Entry(_Alternative, total=False):
    top_logprobs: list[_Alternative] | None


class _Logprobs(TypedDict, total=False):
    content: list[_Entry] | None


class _Function(TypedDict, total=False):
    name: str | None
    arguments: str | None


class _Call(TypedDict, total=False):
    index: int | None
    id: str | None
    function: _Function | None


class _Message(TypedDict, total=False):
    content: str | None
    reasoning: str | None
    reasoning_content: str | None
    tool_calls: list[_Call] | None
    function_call: _Function | None


class _Piece(TypedDict, total=False):
    index: Required[Annotated[int, Field(ge=0, lt=128)]]
    delta: _Message | None
    message: _Message | None
    logprobs: _Logprobs | None
    finish_reason: str | None


class _Choice(TypedDict, total=False):
    index: Required[Annotated[int, Field(ge=0, lt=128)]]
    message: Required[_Message]
    logprobs: _Logprobs | None
    finish_reason: str | None


class _Usage(TypedDict, total=False):
    prompt_tokens: int
    completion_tokens: int
    prompt_tokens_details: Json | None
    completion_tokens_details: Json | None


class _Chunk(TypedDict, total=False):
    choices: Required[list[_Piece]]
    usage: _Usage | None


class _Completion(TypedDict, total=False):
    choices: Required[Annotated[list[_Choice], Field(min_length=1)]]
    usage: _Usage | None


class _Card(TypedDict, total=False):
    id: Required[str]
    root: str | None
    max_model_len: int | None


class _Models(TypedDict):
    data: list[_Card]


CHUNK, COMPLETION, MODELS = TypeAdapter(_Chunk), TypeAdapter(_Completion), TypeAdapter(_Models)


def read(sent: str | bytes, status: int, shape: TypeAdapter[Any]) -> Json:
    """The body, if it is a success of this shape. Anything else is raised as the error that it stands for."""
    body, flaw = _parsed(sent), ""
    if status == 200 and isinstance(body, dict):
        try:
            shape.validate_python(body, strict=True)
        except ValidationError as invalid:
            first = invalid.errors(include_input=False)[0]
            flaw = f" ({'.'.join(map(str, first['loc']))}: {first['msg']})"
        else:
            return _in_openais_words(body)
    raise _error_for(body, status, flaw)


def refusal(sent: bytes, status: int) -> KnowsvcError:
    """The error for a request on a route that the upstream need not have."""
    body = _parsed(sent)
    if status == 404 and not (isinstance(body, dict) and "error" in body):
        return NotFoundError("The upstream server has no such route")
    return _error_for(body, status, "")


def _parsed(sent: str | bytes) -> object:
    try:
        return from_json(sent)
    except ValueError:
        return None


def _error_for(body: object, status: int, flaw: str) -> KnowsvcError:
    if status in (401, 403):
        return failed("The upstream server refused our key: set KNOWSVC_UPSTREAM_KEY").without_retry()
    error = body.get("error", body) if isinstance(body, dict) else None
    if not isinstance(error, dict) or not isinstance(error.get("message"), str):
        return _shapeless(status, flaw)
    code, param = error.get("code"), error.get("param")
    if status == 200 and isinstance(code, int):  # An error inside a stream.
        status = code
    if not (400 <= status < 500 or status == 501):
        return failed(f"The upstream server failed: {error['message']}").quoted()
    refused = translated(error["message"], status, param if isinstance(param, str) else None)
    if refused.code is None and isinstance(code, str) and _CODE.fullmatch(code):
        refused.code = code
    return refused


def _shapeless(status: int, flaw: str) -> KnowsvcError:
    """A proxy on the way may have answered."""
    message = f"The upstream server answered {status}, and not in OpenAI's shape{flaw}"
    if status == 429:
        return RequestError(message, status=status)
    may_pass = status >= 500 or status == 408
    return failed(message) if may_pass else failed(message).without_retry()


def _in_openais_words(body: Json) -> Json:
    for choice in body.get("choices") or ():
        if choice.get("finish_reason") in _OTHER_NAMES_FOR_STOP:
            choice["finish_reason"] = "stop"
    return body


def failed(message: str) -> EngineError:
    return EngineError(message, code="upstream_failed", status=502)
