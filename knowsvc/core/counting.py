"""Count a prompt's tokens for a client, which mostly asks in order to see whether they still fit the context."""

import asyncio

from knowsvc.chat.escaping import Escaper
from knowsvc.chat.prompts import prompt_fields
from knowsvc.chat.request import ChatRequest, text_of
from knowsvc.engines.base import Engine, ServedModel
from knowsvc.engines.remote import truncation
from knowsvc.errors import PromptTooLongError, RequestError
from knowsvc.protocol import Json

# Tokenising takes 700 bytes a character.
_CHARACTERS_AT_ONCE = 50_000


async def count_prompt(engine: Engine, chat: ChatRequest) -> int:
    """Of the request as the engine would get it. No engine takes one over its context, so that is counted here."""
    request = await asyncio.to_thread(Escaper(engine.model.special_tokens).request, chat.body)
    request = prompt_fields(request)
    try:
        return await _by_engine(engine, request)
    except PromptTooLongError:
        count = await asyncio.to_thread(_by_template, engine.model, request)
        if not count:
            raise
        return count


async def _by_engine(engine: Engine, request: Json) -> int:
    await engine.check_length(request)
    count = await engine.count_prompt(request)
    if not count:
        raise RequestError(
            "The upstream server counts no tokens, and its tokenizer is not at hand", code="cannot_count"
        )
    if engine.model.template.apply is None and count < await asyncio.to_thread(truncation.fewest_tokens, request):
        raise PromptTooLongError("The prompt is over the upstream server's context, and it counts only what it kept")
    return count


def _by_template(model: ServedModel, request: Json) -> int:
    """0 where the template is not at hand."""
    messages = [_for_template(message) for message in request["messages"]]
    shown = {name: request[name] for name in ("tools", "documents") if name in request}
    prompt = model.template.render(messages, model.template.variables(request) | shown)
    count = 0
    for start in range(0, len(prompt), _CHARACTERS_AT_ONCE):
        count += len(model.tokenizer.encode(prompt[start : start + _CHARACTERS_AT_ONCE], add_special_tokens=False))
    return count


def _for_template(message: Json) -> Json:
    role = "system" if message["role"] == "developer" else message["role"]
    return message | {"role": role, "content": text_of(message)}
