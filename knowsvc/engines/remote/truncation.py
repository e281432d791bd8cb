"""Notice an upstream that drops part of a long prompt to fit its context, and says nothing but its count of tokens."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from knowsvc.chat.draft import PROMPT_TRUNCATED
from knowsvc.chat.request import text_of
from knowsvc.protocol import Json
from knowsvc.text.words import HAN

# Tokenizers split at spaces, so each word takes a token at least. Chinese has no spaces, and rarely three signs in one.
_WORD = re.compile(rf"[{HAN}]{{1,3}}|[^\W_{HAN}][^\s{HAN}]*")
_MARGIN = 0.9
# No context is so small that a prompt of fewer words is shortened.
_FEWEST_WORDS = 256


def fewest_tokens(request: Json) -> int:
    """Fewer prompt tokens than this cannot hold the request's messages. It is 0 for a short prompt."""
    # A template may leave out the reasoning of earlier answers.
    texts = (text_of(message) for message in request["messages"] if message["role"] != "assistant")
    words = sum(len(_WORD.findall(text)) for text in texts)
    return int(_MARGIN * words) if words >= _FEWEST_WORDS else 0


def is_truncated(reply: Json, fewest: int) -> bool:
    """An upstream that counts no tokens does not tell."""
    counted = (reply.get("usage") or {}).get("prompt_tokens") or 0
    return 0 < counted < fewest


def marked(reply: Json) -> Json:
    return reply | {"choices": [choice | {PROMPT_TRUNCATED: True} for choice in reply["choices"]]}


async def checked(chunks: AsyncGenerator[Json], fewest: int, *, with_usage: bool) -> AsyncGenerator[Json]:
    """A stream's counts come last, so each choice's ending waits for them."""
    endings: list[Json] = []
    # Once a piece of a choice waits, its later pieces wait behind it.
    waiting: set[int] = set()
    truncated = False
    async with aclosing(chunks):
        async for chunk in chunks:
            truncated = truncated or is_truncated(chunk, fewest)
            indexes = {choice["index"] for choice in chunk["choices"]}
            has_ending = any(choice.get("finish_reason") for choice in chunk["choices"])
            if indexes and not has_ending and waiting.isdisjoint(indexes):
                yield chunk
            else:
                waiting |= indexes
                endings.append(chunk)
    for chunk in endings:
        if not with_usage:
            chunk.pop("usage", None)
        if with_usage or chunk["choices"]:
            yield marked(chunk) if truncated else chunk
