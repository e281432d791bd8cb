"""The request options that the local engine has. It refuses every other by name."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from knowsvc.chat.template import ChatTemplate
from knowsvc.errors import RequestError
from knowsvc.protocol import Json, invalid

# These do not change the answer, or are only a wish.
_IGNORED = {
    "metadata",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "store",
    "stream",
    "thinking_token_budget",
    "user",
    "verbosity",
}
# Clients send these values to say "none".
_NEUTRAL: Json = {
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repetition_penalty": 1,
    "logit_bias": {},
    "modalities": ["text"],
}
Stop = Annotated[str, Field(min_length=1, max_length=1000)]


class Function(BaseModel):
    name: Annotated[str, Field(min_length=1)]
    parameters: Annotated[Json, BeforeValidator(lambda parameters: parameters or {})] = {}


class Tool(BaseModel):
    type: Literal["function"]
    function: Function


class NamedSchema(BaseModel):
    body: Json = Field(alias="schema")


class SupportedFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _has_schema(self) -> Self:
        if self.type == "json_schema" and self.json_schema is None:
            raise ValueError("the type 'json_schema' needs a json_schema")
        return self


class StructuredOutputs(BaseModel):
    """The part of vLLM's option of this name that the local engine has."""

    choice: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)] | None = None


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
    # After `parse`, all the variables that the chat template gets.
    chat_template_kwargs: dict[str, Any] = {}
    continue_final_message: bool = False
    add_generation_prompt: bool = True
    documents: list[dict[str, str]] | None = None
    cache_salt: str | None = None
    reasoning_effort: str | None = None
    response_format: SupportedFormat = SupportedFormat()
    structured_outputs: StructuredOutputs = StructuredOutputs()
    tools: list[Tool] = []
    tool_choice: Literal["none", "auto", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    # The tools with every field that was sent, in its order, for the chat template.
    sent_tools: list[Json] | None = Field(None, validation_alias=AliasPath("tools"))

    @classmethod
    def parse(cls, request: Json) -> Self:
        for name, value in request.items():
            if name not in _OPTIONS and name not in _IGNORED and value != _NEUTRAL.get(name):
                raise unsupported(name, param=name)
        try:
            options = cls.model_validate(request)
        except ValidationError as error:
            raise invalid(error) from None
        for name, value in request.get("structured_outputs", {}).items():
            if name != "choice" and value is not None:
                raise unsupported(f"structured_outputs.{name[:100]}", param="structured_outputs")
        options._check_tool_choice()
        if options.structured_outputs.choice and options.json_schema is not None:
            raise RequestError("Give response_format or structured_outputs, not both", param="structured_outputs")
        if options.continue_final_message and options.add_generation_prompt:
            raise RequestError(
                "continue_final_message needs add_generation_prompt: false", param="add_generation_prompt"
            )
        options.chat_template_kwargs = ChatTemplate(grammar_stops_thinking=True).variables(request)
        return options

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("none", "auto")

    @property
    def json_schema(self) -> Json | None:
        if self.response_format.type == "json_schema" and self.response_format.json_schema:
            return self.response_format.json_schema.body
        return {"type": "object"} if self.response_format.type == "json_object" else None

    @property
    def has_grammar(self) -> bool:
        return self.must_call or self.json_schema is not None or bool(self.structured_outputs.choice)

    def _check_tool_choice(self) -> None:
        names = [tool.function.name for tool in self.tools]
        if self.must_call and not names:
            raise RequestError("tool_choice needs tools", param="tool_choice")
        if isinstance(self.tool_choice, Tool) and self.tool_choice.function.name not in names:
            raise RequestError("tool_choice names a tool that is not among the tools", param="tool_choice")


_OPTIONS = Options.model_fields.keys() - {"sent_tools"}


def unsupported(what: str, *, param: str) -> RequestError:
    message = f"The local engine does not support {what}. Leave it out, or serve with --engine vllm"
    return RequestError(message, param=param, code="unsupported_parameter")
