"""The request options that the local engine has. It refuses every other by name."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from knowsvc.errors import RequestError
from knowsvc.protocol import Json, invalid

# These do not change the answer.
_IGNORED = {
    "metadata",
    "parallel_tool_calls",
    "prompt_cache_key",
    "safety_identifier",
    "service_tier",
    "store",
    "stream",
    "user",
}
# Clients send these values to say "none".
_NEUTRAL: Json = {
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repetition_penalty": 1,
    "logit_bias": {},
    "response_format": {"type": "text"},
    "modalities": ["text"],
}
Stop = Annotated[str, Field(min_length=1, max_length=1000)]


class Options(BaseModel):
    """A request's options. `knowsvc.chat.request` has checked the ranges of those that all engines share."""

    model_config = ConfigDict(strict=True)

    model: str | None = None
    messages: list[Json]
    n: int = 1
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: Annotated[int, Field(ge=-1)] | None = None
    seed: int | None = None
    stop: Annotated[
        list[Stop], Field(max_length=32), BeforeValidator(lambda stop: [stop] if isinstance(stop, str) else stop)
    ] = []
    logprobs: bool = False
    top_logprobs: int = 0
    stream_options: Json = {}
    chat_template_kwargs: dict[str, Any] = {}
    documents: list[dict[str, str]] | None = None
    cache_salt: str | None = None

    @classmethod
    def parse(cls, request: Json) -> Self:
        for name, value in request.items():
            if name not in cls.model_fields and name not in _IGNORED and value != _NEUTRAL.get(name):
                raise unsupported(name, param=name)
        try:
            return cls.model_validate(request)
        except ValidationError as error:
            raise invalid(error) from None


def unsupported(what: str, *, param: str) -> RequestError:
    message = f"The local engine does not support {what}. Leave it out, or serve with --engine vllm"
    return RequestError(message, param=param, code="unsupported_parameter")
