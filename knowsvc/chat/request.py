"""The parts of OpenAI's chat request that knowsvc reads. Every other field passes through to the engine."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json, to_json

from knowsvc.chat.near_misses import refuse_near_misses
from knowsvc.errors import RequestError
from knowsvc.protocol import Json, invalid

# A request's user and metadata are stored with each of its items, and sent with each webhook.
_MAX_LABEL_BYTES = 2**16


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)


class ChatMessage(_Open):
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


class ChatBody(_Open):
    """The fields of a request's body that knowsvc relies on, and so checks itself."""

    model: str | None = None
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=10_000)]
    n: Annotated[int, Field(ge=1, le=128)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    store: bool | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    logprobs: bool | None = None
    top_logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    response_format: ResponseFormat | None = None
    tools: list[Json] | None = None
    chat_template_kwargs: Json | None = None


@dataclass(frozen=True)
class ChatRequest:
    """A valid chat request. `body` is what an engine takes, with every field that the caller sent."""

    body: Json

    @classmethod
    def parse(cls, sent: Json) -> Self:
        """Check a body, and drop `abstention` and the fields that say nothing."""
        refuse_near_misses(sent)
        body = {key: value for key, value in sent.items() if value is not None and key != "abstention"}
        try:
            ChatBody.model_validate(body)
        except ValidationError as error:
            raise invalid(error) from None
        for name in body:
            if name.startswith("knowsvc_"):
                raise RequestError(f"{name[:100]}: unknown field", param=name[:100])
        for name in ("user", "safety_identifier", "metadata"):
            if name in body and len(to_json(body[name])) > _MAX_LABEL_BYTES:
                raise RequestError(f"{name} is over the limit of {_MAX_LABEL_BYTES} bytes", param=name)
        if body.get("top_logprobs") and not body.get("logprobs"):
            raise RequestError("top_logprobs needs logprobs: true", param="top_logprobs")
        if "stream_options" in body and not body.get("stream"):
            raise RequestError("stream_options needs stream: true", param="stream_options")
        if not body.get("tools"):
            body.pop("tools", None)
            if body.get("tool_choice") in ("auto", "none"):
                del body["tool_choice"]
        return cls(body)

    @property
    def model(self) -> str | None:
        return self.body.get("model")

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def identifiers(self) -> list[Any]:
        """What the application says of who asks. `safety_identifier` is OpenAI's newer name for `user`."""
        user, safety_identifier = self.body.get("user"), self.body.get("safety_identifier")
        both = [user] if user == safety_identifier else [user, safety_identifier]
        return [each for each in both if each]

    @property
    def user(self) -> Any:
        return next(iter(self.identifiers), None)

    @property
    def may_be_stored(self) -> bool:
        return self.body.get("store") is not False

    @property
    def documents(self) -> list[Json]:
        documents = self.body.get("documents")
        return [each for each in documents if isinstance(each, dict)] if isinstance(documents, list) else []

    @property
    def grammar_choices(self) -> list[str]:
        """The only replies that the request's grammar allows, where it lists them."""
        choices = self.grammar.get("choice")
        return list(map(str, choices)) if isinstance(choices, list) else []

    @property
    def choices(self) -> range:
        return range(self.body.get("n", 1))

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def wants_usage(self) -> bool:
        return not self.streams or bool(self.body.get("stream_options", {}).get("include_usage"))

    @property
    def top_logprobs(self) -> int | None:
        """How many alternatives the caller wants for each token, or None where it wants no logprobs."""
        return int(self.body.get("top_logprobs", 0)) if self.body.get("logprobs") else None

    @property
    def stops(self) -> list[str]:
        stop = self.body.get("stop") or []
        return stop if isinstance(stop, list) else [stop]

    @property
    def hides_reasoning(self) -> bool:
        return self.body.get("include_reasoning") is False

    @property
    def offers_tools(self) -> bool:
        return "tools" in self.body

    @property
    def functions(self) -> list[Json]:
        """Each tool's name, description and parameters."""
        functions = (tool.get("function") for tool in self.body.get("tools", ()))
        return [function for function in functions if isinstance(function, dict)]

    @property
    def forces_tool(self) -> bool:
        """The caller has settled that a tool is called, and which."""
        choice = self.body.get("tool_choice")
        return isinstance(choice, dict) and choice.get("type") == "function"

    @property
    def asks_for_json(self) -> bool:
        return self.json_schema is not None

    @property
    def json_schema(self) -> Json | None:
        """The schema of the JSON that it asks for, which is empty where any will do. None where it asks for none."""
        if self._format == "json_schema":
            named = self.body["response_format"].get("json_schema")
            return _as_schema(named.get("schema") if isinstance(named, dict) else None)
        if self.grammar.get("json") is not None:
            return _as_schema(self.grammar["json"])
        return {} if self._format == "json_object" or self.grammar.get("json_object") else None

    @property
    def is_free_text(self) -> bool:
        return self._format == "text" and not self.body.get("structured_outputs")

    @property
    def grammar(self) -> Json:
        """vLLM's `structured_outputs`."""
        grammar = self.body.get("structured_outputs")
        return grammar if isinstance(grammar, dict) else {}

    @property
    def _format(self) -> str:
        return str(self.body.get("response_format", {}).get("type", "text"))


def _as_schema(sent: object) -> Json:
    """vLLM also takes a schema as text. One that is malformed is the engine's to refuse."""
    with suppress(ValueError):
        sent = from_json(sent) if isinstance(sent, str) else sent
    return sent if isinstance(sent, dict) else {}


def text_of(message: Json) -> str:
    """A message's text, with its parts joined as vLLM joins them."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")


def last_question(messages: Sequence[Json]) -> str:
    return next((text_of(message) for message in reversed(messages) if message["role"] == "user"), "")


def usage(prompt_tokens: int, completion_tokens: int) -> Json:
    total = prompt_tokens + completion_tokens
    return {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens, "total_tokens": total}
