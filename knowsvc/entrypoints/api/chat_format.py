"""OpenAI's chat completions: the pipeline's events as one reply, or as a stream's chunks."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from pydantic_core import to_json

from knowsvc.chat.draft import call_fields
from knowsvc.chat.request import ChatRequest
from knowsvc.core.events import Delta, Event, Started, Usage, Verdict, Withheld
from knowsvc.protocol import Json, Knowledge

_CHUNK = {"object": "chat.completion.chunk"}


async def completion(events: AsyncGenerator[Event], chat: ChatRequest) -> Json:
    reply: Json = {"object": "chat.completion"}
    stamp, choices = {}, []
    async with aclosing(events):
        async for event in events:
            match event:
                case Started():
                    stamp = _stamp(event)
                case Delta():
                    choices.append(event.choice)
                case Verdict():
                    choices.append(_with_verdict(event.last.choice, event.knowledge))
                case Withheld():
                    choices.append(_withheld(event, {"message": {"role": "assistant", **_notice(event, chat)}}))
                case Usage():
                    reply |= event.chunk
    return reply | {"choices": choices} | stamp


async def chunks(events: AsyncGenerator[Event], chat: ChatRequest) -> AsyncGenerator[Json | bytes | None]:
    """`None` comes first, once the engine has taken the request: from there on the response is a 200.

    A chunk that passes through comes as JSON.
    """
    stamp: Json = {}
    opening = b""
    async with aclosing(events):
        async for event in events:
            match event:
                case Delta() if event.encoded:
                    yield b'%b,"choices":%b}' % (opening, event.encoded.encode())
                case Delta():
                    yield {**_CHUNK, **event.chunk, "choices": [event.choice], **stamp}
                case Started():
                    stamp = _stamp(event)
                    opening = to_json(_CHUNK | stamp).removesuffix(b"}")
                    yield None
                case Verdict():
                    choice = _with_verdict(event.last.choice, event.knowledge)
                    yield {**_CHUNK, **event.last.chunk, "choices": [choice], **stamp}
                case Withheld():
                    role = {"index": event.index, "delta": {"role": "assistant"}, "logprobs": None}
                    for choice in (role | {"finish_reason": None}, _withheld(event, {"delta": _notice(event, chat)})):
                        yield {**_CHUNK, "choices": [choice], **stamp}
                case Usage():
                    yield _CHUNK | event.chunk | stamp


def _stamp(event: Started) -> Json:
    return {"id": event.id, "created": event.created, "model": event.model, "system_fingerprint": event.release}


def _notice(event: Withheld, chat: ChatRequest) -> Json:
    """A caller that asked for JSON would fail to parse the message as content."""
    notice: Json = {"content": event.message, "refusal": None}
    if chat.asks_for_json:
        notice = {"content": None, "refusal": event.message}
    return notice | call_fields(event.calls, event.finish_reason, streams=chat.streams)


def _withheld(event: Withheld, text: Json) -> Json:
    choice = {"index": event.index, **text, "logprobs": None, "finish_reason": event.finish_reason}
    return _with_verdict(choice, event.knowledge)


def _with_verdict(choice: Json, knowledge: Knowledge) -> Json:
    verdict = {"knowledge": knowledge.model_dump()}
    # The openai SDK's stream helper keeps unknown fields only from a delta.
    return choice | verdict | ({"delta": choice["delta"] | verdict} if "delta" in choice else {})
