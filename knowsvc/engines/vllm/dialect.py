"""Scoring through vLLM's extensions to the chat API, alike in its process and over HTTP. Nothing here imports vLLM."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from knowsvc.chat.prompts import NO_THINKING
from knowsvc.chat.request import text_of
from knowsvc.engines.base import HELLO, ONE_TOKEN, VISIBLE_TOKENS, group_logprob, logprob_entry
from knowsvc.errors import EngineError, KnowsvcError, NotFoundError, PromptTooLongError, RequestError
from knowsvc.protocol import Json

Complete = Callable[[Json], Awaitable[Json]]

_TOO_LONG = ("maximum context length", "maximum model length", "context size")


class NextScorer:
    """The scorer of a reply's first token.

    A request shows the top tokens, and the likeliest of one group. Any group that it misses costs another request.
    So the first goes to the group that was the rarest last time. No result depends on that guess.
    """

    def __init__(self) -> None:
        self._rarest = -1

    async def __call__(self, complete: Complete, request: Json, groups: Sequence[Collection[int]]) -> list[float]:
        logprobs: dict[int, float] = {}
        for group in (groups[self._rarest % len(groups)], *groups):
            if logprobs.keys().isdisjoint(group):
                logprobs |= await _next_logprobs(complete, request, group)
        scores = [group_logprob(logprobs, group) for group in groups]
        self._rarest = min(range(len(groups)), key=scores.__getitem__)
        return scores


async def score_reply(complete: Complete, request: Json, reply: str, top_logprobs: int) -> list[Json]:
    *messages, last = request["messages"]
    if not request.get("continue_final_message"):
        messages, last = [*messages, last], {"role": "assistant", "content": ""}
    continued = {
        "messages": [*messages, last | {"content": text_of(last) + reply}],
        "continue_final_message": True,
        "add_generation_prompt": False,
        "prompt_logprobs": top_logprobs,
        "return_token_ids": True,
    }
    scored = await complete(request | ONE_TOKEN | {"max_completion_tokens": 1} | continued)
    entries, spelled = [], 0
    for token, top in zip(scored["prompt_token_ids"][:0:-1], scored["prompt_logprobs"][:0:-1], strict=True):
        own = top.get(token) or top[str(token)]  # In JSON, keys are text.
        # From the end, back to the reply's start. A token with no text holds the first bytes of the next.
        if spelled >= len(reply) and own["decoded_token"]:
            break
        spelled += len(own["decoded_token"] or "")
        alternatives = [(other["decoded_token"] or "", other["logprob"]) for other in top.values()]
        entries.append(logprob_entry(own["decoded_token"] or "", own["logprob"], alternatives))
    return entries[::-1]


async def takes_template_options(complete: Complete) -> bool:
    try:
        await complete(HELLO | {"chat_template_kwargs": NO_THINKING})
    except RequestError:
        return False
    return True


def translated(message: str, status: int, param: str | None) -> KnowsvcError:
    """The error that an engine's own message stands for."""
    if status == 404 and param == "model":
        return NotFoundError(message, param=param, code="model_not_found").quoted()
    if status >= 500 and status != 501:
        return EngineError(message, status=status).quoted()
    if any(phrase in message for phrase in _TOO_LONG):
        return PromptTooLongError(message).quoted()
    return RequestError(message, param=param, status=400 if status == 501 else status).quoted()


async def _next_logprobs(complete: Complete, request: Json, allowed: Collection[int]) -> dict[int, float]:
    """The raw top, and the likeliest allowed token. `logprob_token_ids` would spoil other requests' top."""
    scoring = {
        "logprobs": True,
        "top_logprobs": VISIBLE_TOKENS + 1,
        "allowed_token_ids": sorted(allowed),
        "return_tokens_as_token_ids": True,
        "repetition_penalty": 1.0,
    }
    (entry,) = (await complete(request | ONE_TOKEN | scoring))["choices"][0]["logprobs"]["content"]
    return {int(top["token"].removeprefix("token_id:")): top["logprob"] for top in entry["top_logprobs"]}
