"""What of the direct pass reaches the caller."""

import functools
import math
from collections.abc import Iterable

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.draft import MARKS, PROMPT_TRUNCATED, is_cut_off, message_field
from knowsvc.chat.request import ChatRequest
from knowsvc.chat.scores import SCORES
from knowsvc.chat.states import SO_FAR, STATES
from knowsvc.common.threads import off_the_loop
from knowsvc.core import verdicts
from knowsvc.core.events import Delta
from knowsvc.core.prepared import PreparedRequest
from knowsvc.hedging.rewriting import rewritten
from knowsvc.hedging.wording import hedge
from knowsvc.protocol import Json, Knowledge
from knowsvc.signals.base import Evidence

_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_DETAILED_COUNTS = {
    "prompt_tokens_details": ("cached_tokens", "audio_tokens"),
    "completion_tokens_details": (
        "reasoning_tokens",
        "audio_tokens",
        "accepted_prediction_tokens",
        "rejected_prediction_tokens",
    ),
}
_REASONING = ("reasoning", "reasoning_content")
_UNLIKELY = -9999.0
# Some clients limit a line's length.
_JOINED_CHARACTERS = 1000


async def cleaned(choice: Json, chat: ChatRequest) -> Json:
    """A copy of the choice, without what only the verdict asked for."""
    part, logprobs = message_field(choice), None
    if chat.top_logprobs is not None and (given := choice.get("logprobs")):
        logprobs = await off_the_loop(len(given.get("content") or ()), _asked_logprobs, given, chat.top_logprobs)
    choice = without_our_fields({**choice, part: choice.get(part) or {}, "logprobs": logprobs})
    if chat.hides_reasoning:
        choice[part] = {name: value for name, value in choice[part].items() if name not in _REASONING}
        choice |= {"logprobs": None, "token_ids": None}
    if is_cut_off(choice):
        choice["finish_reason"] = finish_reason(choice)
    return choice


def hold_text(pieces: list[Delta], chunk: TextChunk) -> None:
    """Add it to the held pieces. They will all leave at once, so plain text is joined, and costs few writes."""
    is_after_text = bool(pieces) and not pieces[-1].chunk
    if is_after_text and len(pieces[-1].choice["delta"]["content"]) < _JOINED_CHARACTERS:
        pieces[-1].choice["delta"]["content"] += chunk.content
    else:
        pieces.append(Delta(chunk.choice(), {}))


def finish_reason(choice: Json) -> str | None:
    """Where the engine cut the choice off for a reason of its own, that is `length`."""
    reason: str | None = choice.get("finish_reason")
    return "length" if is_cut_off(choice) and reason != "content_filter" else reason


def without_our_fields(choice: Json) -> Json:
    for name in (MARKS, SCORES, STATES, SO_FAR, PROMPT_TRUNCATED):
        choice.pop(name, None)
    return choice


def counts_only(chunk: Json) -> Json:
    """A chunk's token counts and nothing else. Any other field of an engine's may hold a withheld draft."""
    if not (usage := chunk.get("usage")):
        return {"choices": []}
    counts = _numbers(usage, _COUNTS)
    for group, names in _DETAILED_COUNTS.items():
        if details := usage.get(group):
            counts[group] = _numbers(details, names)
    return {"choices": [], "usage": counts}


async def hedged(
    prepared: PreparedRequest, evidence: Evidence, knowledge: Knowledge, pieces: list[Delta]
) -> tuple[Knowledge, list[Delta]]:
    """The answer in words that fit its confidence. Where that changes it, the last piece holds all of its text."""
    # The rewriting engine has no adapter, since one that states its confidence would do so there too.
    rewrite = functools.partial(rewritten, prepared.engine, prepared.chat.body)
    draft = evidence.draft
    parts = await off_the_loop(draft.size, verdicts.parts, evidence, prepared.policy)
    worded, moved = await hedge(draft.content, draft.start, parts, knowledge, prepared.phrasing, rewrite)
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


def _numbers(given: Json, names: Iterable[str]) -> Json:
    return {name: given[name] for name in names if isinstance(given.get(name), int)}


def _asked_logprobs(logprobs: Json, count: int) -> Json:
    entries = [
        {**_finite(entry), "top_logprobs": [_finite(top) for top in (entry.get("top_logprobs") or [])[:count]]}
        for entry in logprobs.get("content") or ()
    ]
    return {**logprobs, "content": entries}


def _finite(entry: Json) -> Json:
    logprob = entry.get("logprob")
    return entry if logprob is not None and math.isfinite(logprob) else {**entry, "logprob": _UNLIKELY}
