"""The pipeline's events as a response of OpenAI's Responses API, or as that API's stream."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from knowsvc.chat.request import ChatRequest
from knowsvc.entrypoints.api.formats.encoding import Encoder, OutputPart
from knowsvc.entrypoints.api.formats.responses_tools import FREE_TEXT
from knowsvc.entrypoints.api.formats.translation import ToolName, Translation, given
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json

# A response repeats these fields of its request, with these values where the request has none.
_REPEATED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_logprobs": 0,
    "top_p": None,
    "truncation": "disabled",
    "user": None,
}
_NEVER_STORED = {"background": False, "previous_response_id": None, "service_tier": "default", "store": False}
# For each kind of part: its item's prefix, its events' name, and the field that holds its text.
_KINDS = {
    "reasoning": ("rs", "reasoning_text", "text"),
    "text": ("msg", "output_text", "text"),
    "refusal": ("msg", "refusal", "refusal"),
    "call": ("fc", "function_call_arguments", "arguments"),
    "free_text_call": ("ctc", "custom_tool_call_input", "input"),
}
# The type of each kind of call's item.
_CALLS = {"call": "function_call", "free_text_call": "custom_tool_call"}


class ResponsesEncoder(Encoder):
    def __init__(self, translation: Translation, chat: ChatRequest) -> None:
        super().__init__(translation, chat)
        self._numbers = itertools.count()
        self._tool_names = translation.tool_names

    def as_offered(self, call: OutputPart) -> OutputPart:
        tool = self._tool_names.get(call.name, ToolName(call.name))
        call = replace(call, name=tool.name, namespace=tool.namespace)
        if tool.takes_free_text:
            return replace(call, kind="free_text_call", pieces=[_free_text(call.text)])
        return call

    def reply(self) -> Json:
        status, cause = "incomplete" if self.is_cut_off else "completed", self.ending.get("finish_reason")
        details = {"reason": "content_filter" if cause == "content_filter" else "max_output_tokens"}
        ended = {"incomplete_details": details if self.is_cut_off else None, "usage": self._usage()}
        return self._response(status) | ended | self.verdict

    def on_start(self) -> Iterator[Json]:
        for name in ("created", "in_progress"):
            yield self._event(f"response.{name}", response=self._response("in_progress"))

    def on_open(self, part: OutputPart) -> Iterator[Json]:
        empty: Json = {_KINDS[part.kind][2]: ""} if part.kind in _CALLS else {"content": []}
        item = _item(part) | empty | {"status": "in_progress"}
        yield self._event("response.output_item.added", output_index=part.index, item=item)
        if part.kind not in _CALLS:
            yield self._event("response.content_part.added", **_place(part), part=_content(part))

    def on_text(self, part: OutputPart, text: str, logprobs: list[Json]) -> Iterator[Json]:
        scores = {"logprobs": _logprobs(logprobs)} if part.kind == "text" else {}
        yield self._event(f"response.{_KINDS[part.kind][1]}.delta", **_place(part), delta=text, **scores)

    def on_close(self, part: OutputPart) -> Iterator[Json]:
        _, name, holder = _KINDS[part.kind]
        more: dict[str, Json] = {"text": {"logprobs": _logprobs(part.logprobs)}, "call": {"name": part.name}}
        yield self._event(f"response.{name}.done", **_place(part), **{holder: part.text}, **more.get(part.kind, {}))
        if part.kind not in _CALLS:
            yield self._event("response.content_part.done", **_place(part), part=_content(part))
        yield self._event("response.output_item.done", output_index=part.index, item=_item(part))

    def on_end(self) -> Iterator[Json]:
        response = self.reply()
        yield self._event(f"response.{response['status']}", response=response)

    def on_failure(self, error: KnowsvcError) -> Iterator[Json]:
        # The SDK raises only for an event that has `error`.
        yield self._event("error", code=error.code, message=str(error), param=error.param, **error.body())
        failure = {"code": "server_error", "message": str(error)}
        yield self._event("response.failed", response=self._response("failed") | {"error": failure})

    def _response(self, status: str) -> Json:
        return {
            "id": self.started.id,
            "object": "response",
            "created_at": self.started.created,
            "model": self.started.model,
            "status": status,
            "output": [_item(part) for part in self.parts],
            "error": None,
            "incomplete_details": None,
            "usage": None,
            **_REPEATED,
            **{name: self.sent[name] for name in _REPEATED if self.sent.get(name) is not None},
            **_NEVER_STORED,
        }

    def _usage(self) -> Json:
        cached = self.counted("prompt_tokens_details", "cached_tokens")
        reasoned = self.counted("completion_tokens_details", "reasoning_tokens")
        return {
            "input_tokens": self.usage["prompt_tokens"],
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens": self.usage["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": reasoned},
            "total_tokens": self.usage["total_tokens"],
        }

    def _event(self, name: str, /, **fields: Any) -> Json:
        return {"type": name, "sequence_number": next(self._numbers), **fields}


def _item(part: OutputPart) -> Json:
    item: Json = {"id": _id(part), "status": "completed" if part.is_whole else "incomplete"}
    match part.kind:
        case "call" | "free_text_call":
            named = given(call_id=part.call_id, name=part.name, namespace=part.namespace)
            return item | {"type": _CALLS[part.kind], **named, _KINDS[part.kind][2]: part.text}
        case "reasoning":
            return item | {"type": "reasoning", "summary": [], "content": [_content(part)]}
    return item | {"type": "message", "role": "assistant", "content": [_content(part)]}


def _free_text(arguments: str) -> str:
    """A model may also write the text as it is, with no JSON around it."""
    with suppress(ValueError):
        if isinstance(parsed := from_json(arguments), dict) and isinstance(text := parsed.get(FREE_TEXT), str):
            return text
    return arguments


def _content(part: OutputPart) -> Json:
    _, name, holder = _KINDS[part.kind]
    more = {"annotations": [], "logprobs": _logprobs(part.logprobs)} if part.kind == "text" else {}
    return {"type": name, holder: part.text, **more}


def _id(part: OutputPart) -> str:
    return f"{_KINDS[part.kind][0]}_{part.key}"


def _place(part: OutputPart) -> Json:
    return {"item_id": _id(part), "output_index": part.index} | ({} if part.kind in _CALLS else {"content_index": 0})


def _logprobs(entries: list[Json]) -> list[Json]:
    return [_logprob(each) | {"top_logprobs": list(map(_logprob, each.get("top_logprobs") or ()))} for each in entries]


def _logprob(entry: Json) -> Json:
    return {"token": entry["token"], "logprob": entry["logprob"], "bytes": entry.get("bytes") or []}
