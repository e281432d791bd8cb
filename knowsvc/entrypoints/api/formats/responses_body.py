"""The body of OpenAI's Responses API, as a chat request. A field that we don't know passes through to the engine."""

import json
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from knowsvc.entrypoints.api.formats.responses_tools import FREE_TEXT, Named, functions_of, tool_choice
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
    "messages": "input",
    "max_completion_tokens": "max_output_tokens",
    "response_format": "text.format",
    "reasoning_effort": "reasoning.effort",
}
_NOT_CARRIED = {
    "previous_response_id": "a stored conversation. Send its items in input",
    "conversation": "a stored conversation. Send its items in input",
    "prompt": "a stored prompt",
    "background": "a response that runs in the background",
    "context_management": "a conversation that the server shortens",
    "previous_input_messages": "Harmony's messages",
    "enable_response_messages": "Harmony's messages",
}
# These change nothing about the answer, and an engine may refuse them.
_DROPPED = {
    "max_tool_calls",
    "prompt_cache_options",
    "prompt_cache_retention",
    "service_tier",
    *_NOT_CARRIED,
}
_Parts = Annotated[list[Typed], text_stands_for(type="input_text")]


class InputItem(Typed):
    type: str = "message"


class ReasoningOptions(Open):
    effort: str | None = None


class TextOptions(Open):
    format: Typed | None = None


class ResponsesBody(Open):
    """The fields of a Responses request that knowsvc translates."""

    input: Annotated[
        list[InputItem],
        Field(min_length=1, max_length=10_000),
        BeforeValidator(
            lambda value: [{"role": "user", "content": value}] if isinstance(value, str) else value,
            json_schema_input_type=str | list[InputItem],
        ),
    ]
    instructions: str | None = None
    max_output_tokens: Annotated[int, Field(ge=1)] | None = None
    include: list[str] | None = None
    top_logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    reasoning: ReasoningOptions | None = None
    text: TextOptions | None = None
    tools: list[Typed] | None = None
    tool_choice: Json | str | None = None
    parallel_tool_calls: bool | None = None
    truncation: Literal["auto", "disabled"] | None = None
    user: str | None = None
    safety_identifier: str | None = None
    store: bool | None = None


class DocumentedResponsesBody(ResponsesBody):
    model: str | None = None
    stream: bool | None = None
    abstention: Abstention | bool | None = None


class _Message(Open):
    role: Literal["system", "developer", "user", "assistant"]
    content: _Parts


class _Call(Named):
    call_id: str
    arguments: str


class _FreeTextCall(Named):
    call_id: str
    input: str


class _Result(Open):
    call_id: str
    output: _Parts


class _Thought(Open):
    content: list[TextBlock] | None = None
    summary: list[TextBlock] | None = None


class _Refusal(Open):
    refusal: str


class _Image(Open):
    image_url: str | None = None


class _Schema(Open):
    name: str = "response"
    schema_: Annotated[Json, Field(alias="schema")]


def translate(sent: Json) -> Translation:
    refuse_fields(sent, _NOT_CARRIED)
    body = checked(ResponsesBody, sent)
    if body.truncation == "auto":
        raise NotCarriedError("a conversation that the server shortens", param="truncation")
    if (last := body.input[-1].model_dump()).get("status") in ("in_progress", "incomplete") and (
        last["type"] == "reasoning" or last.get("role") == "assistant"
    ):
        raise NotCarriedError("an answer that is begun already", param=f"input.{len(body.input) - 1}.status")

    conversation = Conversation()
    if body.instructions:
        conversation.add(None, "system", [text_part(body.instructions)])
    for index, item in enumerate(body.input):
        _add(conversation, index, item)

    functions = functions_of(body.tools or [])
    if body.tools and not functions.tools and body.tool_choice == "required":
        raise NotCarriedError("a required call to a built-in tool", param="tool_choice")
    wants_logprobs = "message.output_text.logprobs" in (body.include or ())
    options = given(
        max_completion_tokens=body.max_output_tokens,
        logprobs=wants_logprobs or None,
        top_logprobs=body.top_logprobs if wants_logprobs else None,
        reasoning_effort=body.reasoning and body.reasoning.effort,
        response_format=_response_format(body.text.format) if body.text and body.text.format else None,
        tools=functions.tools,
        tool_choice=body.tool_choice and tool_choice(body.tool_choice),
        parallel_tool_calls=body.parallel_tool_calls if functions.tools else None,
        user=body.user,
        safety_identifier=body.safety_identifier,
        # No engine stores a response for us, and `false` keeps the request out of the audits.
        store=False if body.store is False else None,
    )
    others = {name: value for name, value in (body.model_extra or {}).items() if name not in _DROPPED}
    return Translation(sent, conversation, others | options, functions.names)


def _add(conversation: Conversation, index: int, item: InputItem) -> None:
    where = f"input.{index}"
    match item.type:
        case "message" if (item.model_extra or {}).keys() == {"id"}:
            raise NotCarriedError("a stored item", param=f"{where}.type")
        case "message":
            message = checked(_Message, item, where)
            parts = _parts(message.content, f"{where}.content")
            if message.role == "assistant":
                conversation.add_answer(index, parts)
            else:
                conversation.add(index, message.role, parts)
        case "function_call":
            call = checked(_Call, item, where)
            conversation.add_call(index, call.call_id, call.flat_name, call.arguments)
        case "custom_tool_call":
            written = checked(_FreeTextCall, item, where)
            arguments = json.dumps({FREE_TEXT: written.input}, ensure_ascii=False)
            conversation.add_call(index, written.call_id, written.flat_name, arguments)
        case "function_call_output" | "custom_tool_call_output":
            result = checked(_Result, item, where)
            conversation.add_result(index, result.call_id, _parts(result.output, f"{where}.output"))
        case "reasoning":
            thought = checked(_Thought, item, where)
            if texts := thought.content or thought.summary:
                conversation.add_reasoning(index, "".join(each.text for each in texts))
        case _:
            raise NotCarriedError(f"an item of type {item.type[:100]!r}", param=f"{where}.type")


def _parts(parts: list[Typed], where: str) -> list[Json]:
    return [_part(part, f"{where}.{index}") for index, part in enumerate(parts)]


def _part(part: Typed, where: str) -> Json:
    match part.type:
        case "input_text" | "output_text" | "text":
            return text_part(checked(TextBlock, part, where).text)
        case "refusal":
            return text_part(checked(_Refusal, part, where).refusal)
        case "input_image":
            if url := checked(_Image, part, where).image_url:
                return image_part(url)
            raise NotCarriedError("a stored image", param=f"{where}.image_url")
    raise NotCarriedError(f"content of type {part.type[:100]!r}", param=f"{where}.type")


def _response_format(wanted: Typed) -> Json | None:
    if wanted.type == "json_schema":
        schema = checked(_Schema, wanted, "text.format").model_dump(by_alias=True, exclude={"type"})
        return {"type": "json_schema", "json_schema": given(**schema)}
    return None if wanted.type == "text" else wanted.model_dump()
