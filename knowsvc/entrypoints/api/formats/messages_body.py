"""The body of Anthropic's Messages API, as a chat request. A field that we don't know passes through to the engine."""

import json
from typing import Annotated, Literal

from pydantic import Field

from knowsvc.entrypoints.api.formats.translation import (
    Conversation,
    NotCarriedError,
    Open,
    TextBlock,
    Translation,
    Typed,
    checked,
    given,
    image_part,
    refuse_fields,
    text_part,
    text_stands_for,
)
from knowsvc.protocol import Abstention, Json

# The caller's name for each field of the chat request that has another.
NAMES = {
    "stop": "stop_sequences",
    "response_format": "output_config.format",
    "reasoning_effort": "output_config.effort",
    "thinking_token_budget": "thinking.budget_tokens",
}
_NOT_CARRIED = {"container": "a container's tools", "mcp_servers": "a remote server's tools"}
# These change nothing about the answer, and an engine may refuse them.
_DROPPED = {"cache_control", "context_management", "diagnostics", "inference_geo", "service_tier", "speed"}
# Some clients open the system prompt with a hash of the request, which would spoil every cached prefix.
_BILLING = "x-anthropic-billing-header"
_TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
# Clients offer these with every request, and only Anthropic can run them. The model answers without.
_HOSTED = ("web_search_", "web_fetch_")
_Blocks = Annotated[list[Typed], text_stands_for(type="text")]


class Turn(Open):
    role: Literal["user", "assistant", "system"]
    content: _Blocks


class Metadata(Open):
    user_id: str | None = None


class OutputFormat(Open):
    type: Literal["json_schema"] = "json_schema"
    schema_: Annotated[Json, Field(alias="schema")]


class OutputConfig(Open):
    effort: str | None = None
    format: OutputFormat | None = None


class Thinking(Typed):
    budget_tokens: Annotated[int, Field(ge=1)] | None = None


class ToolChoice(Open):
    type: Literal["auto", "any", "tool", "none"]
    disable_parallel_tool_use: bool | None = None


class MessagesBody(Open):
    """The fields of a Messages request that knowsvc translates."""

    messages: Annotated[list[Turn], Field(min_length=1, max_length=10_000)]
    max_tokens: Annotated[int, Field(ge=1)]
    system: _Blocks | None = None
    stop_sequences: list[str] | None = None
    metadata: Metadata | None = None
    output_config: OutputConfig | None = None
    thinking: Thinking | None = None
    tools: list[Json] | None = None
    tool_choice: ToolChoice | None = None


class DocumentedMessagesBody(MessagesBody):
    model: str | None = None
    stream: bool | None = None
    abstention: Abstention | bool | None = None


class _Named(Open):
    name: str


class _Tool(_Named):
    input_schema: Json
    description: str | None = None
    strict: bool | None = None
    defer_loading: bool | None = None


class _Call(_Named):
    id: str
    input: Json


class _Result(Open):
    tool_use_id: str
    content: _Blocks | None = None


class _Thought(Open):
    thinking: str


class _Source(Typed):
    url: str | None = None
    media_type: str = "image/jpeg"
    data: str | None = None
    content: _Blocks | None = None


class _Attachment(Open):
    source: _Source
    title: str | None = None


class _SearchResult(Open):
    title: str
    content: list[TextBlock]


def translate(sent: Json, *, takes_later_system: bool = False) -> Translation:
    """`takes_later_system` says that the model's chat template shows a system turn wherever it stands."""
    refuse_fields(sent, _NOT_CARRIED)
    body = checked(MessagesBody, sent)
    config, thinking = body.output_config or OutputConfig(), body.thinking or Thinking(type="adaptive")
    options = given(
        max_tokens=body.max_tokens,
        stop=body.stop_sequences or None,
        user=body.metadata and body.metadata.user_id,
        metadata=sent.get("metadata"),
        response_format=config.format and _response_format(config.format),
        reasoning_effort="none" if thinking.type == "disabled" else config.effort,
        thinking_token_budget=thinking.budget_tokens,
        tools=_tools(body),
        tool_choice=body.tool_choice and _tool_choice(body.tool_choice),
        parallel_tool_calls=False if body.tool_choice and body.tool_choice.disable_parallel_tool_use else None,
    )
    others = {name: value for name, value in (body.model_extra or {}).items() if name not in _DROPPED}
    return Translation(sent, _conversation(body, takes_later_system), others | options)


def _conversation(body: MessagesBody, takes_later_system: bool) -> Conversation:
    """A later system turn joins the first only where it must, since that spoils the cached prefix."""
    conversation, system = Conversation(), _parts(body.system or [], "system")
    first_turn = next((index for index, turn in enumerate(body.messages) if turn.role != "system"), len(body.messages))
    in_place = []
    for index, turn in enumerate(body.messages):
        if turn.role == "system" and (index < first_turn or not takes_later_system):
            system += _parts(turn.content, f"messages.{index}.content")
        else:
            in_place.append((index, turn))
    _add_system(conversation, None, system)
    for index, turn in in_place:
        if turn.role == "system":
            _add_system(conversation, index, _parts(turn.content, f"messages.{index}.content"))
        else:
            _add(conversation, index, turn)
    if body.messages[-1].role == "assistant":
        raise NotCarriedError("an answer that is begun already", param=f"messages.{len(body.messages) - 1}.role")
    return conversation


def _add_system(conversation: Conversation, origin: int | None, parts: list[Json]) -> None:
    kept = [part for part in parts if part.get("text") != "" and not part.get("text", "").startswith(_BILLING)]
    if kept:
        conversation.add(origin, "system", kept)


def _add(conversation: Conversation, index: int, turn: Turn) -> None:
    parts = []
    for number, block in enumerate(turn.content):
        where = f"messages.{index}.content.{number}"
        match turn.role, block.type:
            case "user", "tool_result":
                result = checked(_Result, block, where)
                conversation.add_result(index, result.tool_use_id, _parts(result.content or [], f"{where}.content"))
            case "assistant", "tool_use":
                call = checked(_Call, block, where)
                conversation.add_call(index, call.id, call.name, json.dumps(call.input, ensure_ascii=False))
            case "assistant", "thinking":
                conversation.add_reasoning(index, checked(_Thought, block, where).thinking)
            case "assistant", "redacted_thinking":
                pass
            case _:
                parts.append(_part(block, where))
    if parts and turn.role == "assistant":
        conversation.add_answer(index, parts)
    elif parts or not turn.content:  # Withheld JSON has no block, and a caller may send that turn back.
        conversation.add(index, turn.role, parts)


def _parts(blocks: list[Typed], where: str) -> list[Json]:
    return [_part(block, f"{where}.{index}") for index, block in enumerate(blocks)]


def _part(block: Typed, where: str) -> Json:
    if block.type == "text":
        return text_part(checked(TextBlock, block, where).text)
    if block.type == "search_result":
        result = checked(_SearchResult, block, where)
        return _passage(result.title, *(each.text for each in result.content))
    if block.type not in ("image", "document"):
        raise NotCarriedError(f"a block of type {block.type[:100]!r} in this place", param=f"{where}.type")
    attachment = checked(_Attachment, block, where)
    match block.type, source := attachment.source:
        case "image", _Source(type="url", url=str(url)):
            return image_part(url)
        case "image", _Source(type="base64", data=str(data)):
            return image_part(f"data:{source.media_type};base64,{data}")
        case "document", _Source(type="text", data=str(data)):
            return _passage(attachment.title, data)
        case "document", _Source(type="content", content=list(blocks)):
            texts = (checked(TextBlock, each, f"{where}.source.content.{at}").text for at, each in enumerate(blocks))
            return _passage(attachment.title, *texts)
    raise NotCarriedError(f"this source of type {source.type[:100]!r}", param=f"{where}.source")


def _passage(*lines: str | None) -> Json:
    """The tags make it a passage, which the answer is then checked against."""
    return text_part("\n".join(filter(None, ("<document>", *lines, "</document>"))))


def _response_format(wanted: OutputFormat) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "response", "schema": wanted.schema_}}


def _tools(body: MessagesBody) -> list[Json]:
    """A hosted tool is left out, unless the request may force a call to it."""
    is_forced = body.tool_choice is not None and body.tool_choice.type in ("any", "tool")
    tools = []
    for index, tool in enumerate(body.tools or ()):
        if is_forced or not str(tool.get("type")).startswith(_HOSTED):
            tools.append(_tool(tool, f"tools.{index}"))
    return tools


def _tool(sent: Json, where: str) -> Json:
    if sent.get("type") not in (None, "custom") and "input_schema" not in sent:
        raise NotCarriedError("a built-in tool. Use tools with an input_schema", param=f"{where}.type")
    tool = checked(_Tool, sent, where)
    function = given(name=tool.name, description=tool.description, parameters={"type": "object"} | tool.input_schema)
    return {"type": "function", "function": function | given(strict=tool.strict, defer_loading=tool.defer_loading)}


def _tool_choice(choice: ToolChoice) -> str | Json:
    if choice.type == "tool":
        return {"type": "function", "function": {"name": checked(_Named, choice, "tool_choice").name}}
    return _TOOL_CHOICES[choice.type]
