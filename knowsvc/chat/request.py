"""The parts of OpenAI's chat request that knowsvc reads. Every other field passes through to the engine."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from knowsvc.errors import RequestError
from knowsvc.protocol import Json, invalid


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)


class Message(_Open):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Any = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if isinstance(self.content, list):
            for part in self.content:
                if not isinstance(part, dict) or not isinstance(part.get("type"), str):
                    raise ValueError("each part of content must be an object with a type")
                if part["type"] == "text" and not isinstance(part.get("text"), str):
                    raise ValueError("a text part of content must hold a string in text")
        elif not isinstance(self.content, str) and not (self.content is None and self.role == "assistant"):
            raise ValueError("content must be a string or a list of parts")
        return self


class StreamOptions(_Open):
    include_usage: bool | None = None


class ResponseFormat(_Open):
    type: str


class ChatRequest(_Open):
    model: str | None = None
    messages: Annotated[list[Message], Field(min_length=1, max_length=10_000)]
    n: Annotated[int, Field(ge=1, le=128)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    logprobs: bool | None = None
    top_logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    response_format: ResponseFormat | None = None
    tools: list[Json] | None = None
    chat_template_kwargs: Json | None = None


def checked(body: Json) -> Json:
    """The request for an engine: valid, without `abstention`, and without the fields that say nothing."""
    request = {key: value for key, value in body.items() if value is not None and key != "abstention"}
    try:
        ChatRequest.model_validate(request)
    except ValidationError as error:
        raise invalid(error) from None
    for name in (name for name in request if name.startswith("knowsvc_")):
        raise RequestError(f"{name[:100]}: unknown field", param=name[:100])
    if request.get("top_logprobs") and not request.get("logprobs"):
        raise RequestError("top_logprobs needs logprobs: true", param="top_logprobs")
    if "stream_options" in request and not request.get("stream"):
        raise RequestError("stream_options needs stream: true", param="stream_options")
    if not request.get("tools"):
        request.pop("tools", None)
        if request.get("tool_choice") in ("auto", "none"):
            del request["tool_choice"]
    return request


def text_of(message: Json) -> str:
    """A message's text, with its parts joined as vLLM joins them."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")


def last_question(messages: list[Json]) -> str:
    return next((text_of(message) for message in reversed(messages) if message["role"] == "user"), "")


def asks_for_json(request: Json) -> bool:
    return request.get("response_format", {}).get("type") in ("json_object", "json_schema")


def usage(prompt_tokens: int, completion_tokens: int) -> Json:
    total = prompt_tokens + completion_tokens
    return {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens, "total_tokens": total}
