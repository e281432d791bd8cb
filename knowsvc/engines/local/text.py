"""From messages to tokens, and from tokens back to text."""

import functools
import inspect
import json
from typing import Any

from jinja2 import TemplateError
from tokenizers.decoders import DecodeStream

from knowsvc.chat.request import text_of
from knowsvc.engines.base import too_long
from knowsvc.engines.local.options import Options, unsupported
from knowsvc.errors import RequestError
from knowsvc.protocol import Json

# In characters.
_PIECE = 16_000
# A cut through a word or a special token adds fewer tokens than this.
_TOKENS_PER_CUT = 32


def encode_chat(tokenizer: Any, options: Options, reply: str | None = None, context: int | None = None) -> list[int]:
    """The prompt's tokens, followed by those of `reply` if there is one."""
    variables = options.chat_template_kwargs
    if reserved := variables.keys() & inspect.signature(tokenizer.apply_chat_template).parameters.keys():
        raise unsupported(f"chat_template_kwargs.{min(reserved)}", param="chat_template_kwargs")
    has_developer = any(role in str(tokenizer.chat_template) for role in ("'developer'", '"developer"'))
    messages = [_plain(message, has_developer) for message in options.messages]
    try:
        ending = options.model_dump(include={"add_generation_prompt", "continue_final_message"})
        prompt = tokenizer.apply_chat_template(
            messages, options.sent_tools, options.documents, tokenize=False, **ending, **variables
        )
    except (TemplateError, TypeError, ValueError) as error:
        raise RequestError(f"The model's chat template refused the messages: {error}", param="messages") from None
    return _encode(tokenizer, prompt + (reply or ""), context)


def _encode(tokenizer: Any, text: str, context: int | None) -> list[int]:
    """Tokenising takes 700 bytes a character. So a long text is first counted in pieces, until the context is full."""
    encode, count = functools.partial(tokenizer.encode, add_special_tokens=False, verbose=False), 0
    if context and len(text) > max(context, _PIECE):
        for start in range(0, len(text), _PIECE):
            count += len(encode(text[start : start + _PIECE])) - _TOKENS_PER_CUT
            if count > context:
                raise too_long(context, f"take more than that in their first {start + _PIECE} characters")
    return list(encode(text))


def _plain(message: Json, has_developer: bool) -> Json:
    for part in message["content"] if isinstance(message.get("content"), list) else ():
        if part["type"] != "text":
            raise unsupported(f"content of type {part['type']!r}", param="messages")
    role = "system" if message["role"] == "developer" and not has_developer else message["role"]
    calls = {"tool_calls": list(map(_with_arguments_read, message["tool_calls"]))} if message.get("tool_calls") else {}
    return {**message, "role": role, "content": text_of(message), **calls}


def _with_arguments_read(call: Json) -> Json:
    """The API has a call's arguments as text, and chat templates expect an object."""
    try:
        return call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"] or "{}")}}
    except (LookupError, TypeError, ValueError, RecursionError):
        raise RequestError("Each of tool_calls needs a function whose arguments are JSON", param="messages") from None


class Detokenizer:
    """A decoder for one token at a time. A token's text is empty until its character is complete."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer.backend_tokenizer
        self._stream = DecodeStream(skip_special_tokens=True)

    def step(self, token: int) -> str:
        return self._stream.step(self._tokenizer, token) or ""


class StopFilter:
    """A filter that passes text on up to the first stop string, holding back whatever may be the start of one."""

    def __init__(self, stops: list[str]) -> None:
        self.stopped_at: str | None = None
        self._stops = stops
        self._longest = max(map(len, stops), default=0)
        self._held = ""

    def feed(self, text: str, *, last: bool) -> str:
        text = self._held + text
        if found := [(at, stop) for stop in self._stops if (at := text.find(stop)) >= 0]:
            end, self.stopped_at = min(found)
            return text[:end]
        starts = () if last else range(max(0, len(text) - self._longest + 1), len(text))
        keep = next((at for at in starts if any(stop.startswith(text[at:]) for stop in self._stops)), len(text))
        self._held = text[keep:]
        return text[:keep]
