"""The pipeline's events as a message of Anthropic's Messages API, or as that API's stream."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json, to_json

from knowsvc.entrypoints.api.formats.encoding import Encoder, OutputPart
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json

_NOT_ENDED = {"stop_reason": None, "stop_sequence": None, "stop_details": None}


class MessagesEncoder(Encoder):
    """A refusal is no block, since the SDK would parse its text as the JSON that was asked for. It ends the message."""

    def reply(self) -> Json:
        blocks = [_block(part) for part in self.parts if part.kind != "refusal"]
        return self._message(blocks) | self._ending() | self.verdict

    def on_start(self) -> Iterator[Json]:
        yield {"type": "message_start", "message": self._message([]) | _NOT_ENDED}

    def on_open(self, part: OutputPart) -> Iterator[Json]:
        if part.kind != "refusal":
            empty: dict[str, Json] = {"call": {"input": {}}, "reasoning": {"signature": ""}, "text": {}}
            yield _event("start", part, content_block=_block(part) | empty[part.kind])

    def on_text(self, part: OutputPart, text: str, logprobs: list[Json]) -> Iterator[Json]:
        match part.kind:
            case "text":
                yield _event("delta", part, delta={"type": "text_delta", "text": text})
            case "reasoning":
                yield _event("delta", part, delta={"type": "thinking_delta", "thinking": text})
            case "call":
                arguments = to_json(_input(text)).decode()
                yield _event("delta", part, delta={"type": "input_json_delta", "partial_json": arguments})

    def on_close(self, part: OutputPart) -> Iterator[Json]:
        if part.kind == "reasoning":
            yield _event("delta", part, delta={"type": "signature_delta", "signature": part.key})
        if part.kind != "refusal":
            yield _event("stop", part)

    def on_end(self) -> Iterator[Json]:
        yield {"type": "message_delta", "delta": self._ending(), "usage": self._usage(), **self.verdict}
        yield {"type": "message_stop"}

    def on_failure(self, error: KnowsvcError) -> Iterator[Json]:
        yield error.anthropic_body()

    def _message(self, blocks: list[Json]) -> Json:
        stamp = {"id": self.started.id, "type": "message", "role": "assistant", "model": self.started.model}
        return stamp | {"content": blocks, "usage": self._usage()}

    def _ending(self) -> Json:
        refusal = "".join(part.text for part in self.parts if part.kind == "refusal")
        if refusal or self.ending.get("finish_reason") == "content_filter":
            details = {"type": "refusal", "category": None, "explanation": refusal or None}
            return _NOT_ENDED | {"stop_reason": "refusal", "stop_details": details}
        if self.is_cut_off:
            return _NOT_ENDED | {"stop_reason": "max_tokens"}
        if isinstance(stop := self.ending.get("stop_reason"), str):
            return _NOT_ENDED | {"stop_reason": "stop_sequence", "stop_sequence": stop}
        calls = any(part.kind == "call" for part in self.parts)
        return _NOT_ENDED | {"stop_reason": "tool_use" if calls else "end_turn"}

    def _usage(self) -> Json:
        """This API counts cached tokens apart from the others."""
        cached = self.counted("prompt_tokens_details", "cached_tokens")
        return {
            "input_tokens": self.usage["prompt_tokens"] - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": self.usage["completion_tokens"],
        }


def _event(step: str, part: OutputPart, **fields: Json) -> Json:
    return {"type": f"content_block_{step}", "index": part.index, **fields}


def _block(part: OutputPart) -> Json:
    match part.kind:
        case "call":
            return {"type": "tool_use", "id": part.call_id, "name": part.name, "input": _input(part.text)}
        case "reasoning":
            return {"type": "thinking", "thinking": part.text, "signature": part.key}
    return {"type": "text", "text": part.text}


def _input(arguments: str) -> Json:
    """A call's input must be an object. Half of one must not look like a call that can be run."""
    with suppress(ValueError):
        if isinstance(parsed := from_json(arguments or "{}", allow_inf_nan=False), dict):
            return parsed
    return {"invalid_json": arguments}
