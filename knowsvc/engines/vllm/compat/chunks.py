"""Read the server-sent events of vLLM's chat handler."""

import re

from pydantic_core import from_json

from knowsvc.chat.chunks import TextChunk
from knowsvc.engines.vllm.compat.chat import translated
from knowsvc.engines.vllm.compat.logprobs import in_openai_form
from knowsvc.protocol import Json

_STRING = r'"(?:[^"\\]++|\\.)*+"'
# Nearly every event has this form. Any other is parsed whole, so a vLLM that writes another only costs more time.
_ONLY_TEXT = re.compile(
    rf'data: \{{"id":{_STRING},"object":"chat.completion.chunk","created":\d+,"model":{_STRING},"choices":'
    rf'(\[\{{"index":0,"delta":\{{"content":({_STRING})\}},"logprobs":null,"finish_reason":null,"token_ids":null\}}\])'
    r"\}\n\n"
)


def read(event: str) -> Json | TextChunk | None:
    """None for the event that ends the stream."""
    if text := _ONLY_TEXT.fullmatch(event):
        return TextChunk(from_json(text[2]), text[1])
    if not (data := event.removeprefix("data: ")).startswith("{"):
        return None
    chunk = from_json(data)
    if "error" in chunk:
        raise translated(chunk["error"])
    return in_openai_form(chunk)
