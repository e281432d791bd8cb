"""What the formats share on their way to a chat request."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from knowsvc.errors import RequestError
from knowsvc.protocol import Json, invalid

_Model = TypeVar("_Model", bound=BaseModel)


class NotCarriedError(RequestError):
    """The request may be valid in its own API, but no chat request says the same."""

    def __init__(self, what: str, *, param: str) -> None:
        super().__init__(f"{param}: knowsvc cannot give a verdict on {what}", param=param, code="unsupported_parameter")


class Open(BaseModel):
    """The base of an object whose other fields are left alone."""

    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)


class Typed(Open):
    """An object whose `type` says which model checks the rest of it."""

    type: str


class TextBlock(Open):
    text: str


def checked(model: type[_Model], value: Any, where: str = "") -> _Model:
    """`value` as a `model`. `where` is its path in the body, for the error."""
    try:
        return model.model_validate(value.model_dump() if isinstance(value, Open) else value)
    except ValidationError as error:
        raise invalid(error, *filter(None, [where])) from None


def text_stands_for(**fields: str) -> BeforeValidator:
    """Annotates a list for which a string is the short form: one object of these fields, with the string as `text`."""
    return BeforeValidator(lambda value: [{**fields, "text": value}] if isinstance(value, str) else value)


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def image_part(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass
class Conversation:
    """Chat messages, each with the index of the caller's item that it came from. A system prompt has none."""

    messages: list[Json] = field(default_factory=list)
    origins: list[int | None] = field(default_factory=list)

    def add(self, origin: int | None, role: str, parts: list[Json], **fields: Any) -> None:
        self.messages.append({"role": role, "content": _content(parts), **fields})
        self.origins.append(origin)

    def add_result(self, origin: int, call_id: str, parts: list[Json]) -> None:
        """A tool's message holds only text, so its images follow in a user's."""
        self.add(origin, "tool", [part for part in parts if part["type"] == "text"], tool_call_id=call_id)
        if images := [part for part in parts if part["type"] != "text"]:
            self.add(origin, "user", images)

    def add_reasoning(self, origin: int, text: str) -> None:
        self._turn_without(origin, "reasoning", "content", "tool_calls")["reasoning"] = text

    def add_answer(self, origin: int, parts: list[Json]) -> None:
        self._turn_without(origin, "content")["content"] = _content(parts)

    def add_call(self, origin: int, call_id: str, name: str, arguments: str) -> None:
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        self._turn_without(origin).setdefault("tool_calls", []).append(call)

    def _turn_without(self, origin: int, *names: str) -> Json:
        """The assistant's reasoning, text and calls are one chat message, until one of them comes again."""
        last = self.messages[-1] if self.messages else {}
        if last.get("role") != "assistant" or any(last.get(name) is not None for name in names):
            self.add(origin, "assistant", [], content=None)
        return self.messages[-1]


class ToolName(NamedTuple):
    """What the caller calls one of the chat request's functions."""

    name: str
    namespace: str | None = None
    takes_free_text: bool = False


@dataclass(frozen=True)
class Translation:
    """A body in another format, and the chat request that says the same."""

    sent: Json
    conversation: Conversation
    # The chat request's other fields.
    options: Json
    tool_names: dict[str, ToolName] = field(default_factory=dict)

    @property
    def chat_body(self) -> Json:
        """Both formats end a stream with its token counts."""
        counts = {"include_usage": True} if self.options.get("stream") else None
        return self.options | {"messages": self.conversation.messages, "stream_options": counts}


def refuse_fields(body: Json, causes: dict[str, str]) -> None:
    """Refuse the format's own fields that we cannot carry, and those of chat that its reply has no room for."""
    for name, what in (causes | _NO_ROOM).items():
        if body.get(name):
            raise NotCarriedError(what, param=name)
    if body.get("n") not in (None, 1):
        raise NotCarriedError("several answers in a format that holds one", param="n")


_NO_ROOM = dict.fromkeys(("kv_transfer_params", "ec_transfer_params"), "one half of a disaggregated request")


def _content(parts: list[Json]) -> str | list[Json]:
    """Text is joined as vLLM joins it, so that every template takes it."""
    is_text = all(part["type"] == "text" for part in parts)
    return "\n".join(part["text"] for part in parts) if is_text else parts
