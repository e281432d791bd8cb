"""What of the direct pass reaches the caller."""

import functools
import math

from knowsvc.chat.draft import MARKS, Draft, message_field
from knowsvc.chat.request import ChatRequest
from knowsvc.chat.states import STATES
from knowsvc.common.threads import off_the_loop
from knowsvc.core.events import Delta
from knowsvc.core.prepared import PreparedRequest
from knowsvc.hedging.rewriting import rewritten
from knowsvc.hedging.wording import hedge
from knowsvc.protocol import Json, Knowledge

_FINISH_REASONS = (None, "stop", "length", "tool_calls", "content_filter", "function_call")
_REASONING = ("reasoning", "reasoning_content")
_UNLIKELY = -9999.0


async def cleaned(choice: Json, chat: ChatRequest) -> Json:
    """A copy of the choice, without what only the verdict asked for."""
    part, logprobs = message_field(choice), None
    if chat.top_logprobs is not None and (given := choice.get("logprobs")):
        logprobs = await off_the_loop(len(given.get("content") or ()), _asked_logprobs, given, chat.top_logprobs)
    choice = without_our_fields({**choice, part: choice.get(part) or {}, "logprobs": logprobs})
    if chat.hides_reasoning:
        choice[part] = {name: value for name, value in choice[part].items() if name not in _REASONING}
        choice |= {"logprobs": None, "token_ids": None}
    if choice.get("finish_reason") not in _FINISH_REASONS:
        choice["finish_reason"] = "length"  # The engine cut it off, for a reason of its own.
    return choice


def without_our_fields(choice: Json) -> Json:
    choice.pop(MARKS, None)
    choice.pop(STATES, None)
    return choice


def without_text(knowledge: Knowledge) -> Knowledge:
    """The verdict on a withheld answer. Its sentences, fields and options would give the answer away."""
    telling = (name for name in ("sentences", "fields", "options") if getattr(knowledge, name) is not None)
    return knowledge.model_copy(update={name: [] for name in telling})


async def hedged(
    prepared: PreparedRequest, draft: Draft, knowledge: Knowledge, pieces: list[Delta]
) -> tuple[Knowledge, list[Delta]]:
    """The answer in words that fit its confidence. Where that changes it, the last piece holds all of its text."""
    # The rewriting engine has no adapter, since one that states its confidence would do so there too.
    rewrite = functools.partial(rewritten, prepared.engine, prepared.chat.body)
    worded, moved = await hedge(draft.content, draft.start, knowledge, knowledge.sentences, prepared.phrasing, rewrite)
    if worded == draft.content:
        return knowledge, pieces
    knowledge = knowledge.model_copy(update={"action": "hedged", "sentences": knowledge.sentences and moved})
    emptied: list[Delta] = await off_the_loop(draft.size, list, (_reworded(piece, "") for piece in pieces[:-1]))
    return knowledge, [*emptied, _reworded(pieces[-1], worded)]


def _reworded(piece: Delta, content: str) -> Delta:
    """The draft's logprobs and token ids do not spell the new content, so they are left out."""
    part, kept = message_field(piece.choice), piece.choice.copy()
    kept.pop("token_ids", None)
    return Delta(kept | {part: kept[part] | {"content": content}, "logprobs": None}, piece.chunk)


def _asked_logprobs(logprobs: Json, count: int) -> Json:
    entries = [
        {**_finite(entry), "top_logprobs": [_finite(top) for top in (entry.get("top_logprobs") or [])[:count]]}
        for entry in logprobs.get("content") or ()
    ]
    return {**logprobs, "content": entries}


def _finite(entry: Json) -> Json:
    logprob = entry.get("logprob")
    return entry if logprob is not None and math.isfinite(logprob) else {**entry, "logprob": _UNLIKELY}
