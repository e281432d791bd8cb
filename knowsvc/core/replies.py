"""What of the direct pass reaches the caller, and under which name."""

import math
import secrets
import time

from knowsvc.chat.draft import MARKS
from knowsvc.chat.request import asks_for_json
from knowsvc.chat.states import STATES
from knowsvc.protocol import Json, Knowledge
from knowsvc.signals.logprobs import TOP_LOGPROBS

_FINISH_REASONS = (None, "stop", "length", "tool_calls", "content_filter", "function_call")
_REASONING = ("reasoning", "reasoning_content")
_UNLIKELY = -9999.0


class Reply:
    def __init__(self, request: Json, release: str, model: str) -> None:
        self._request = request
        self.id = f"chatcmpl-{secrets.token_hex(16)}"
        self._stamp = {
            "id": self.id,
            "created": int(time.time()),
            "model": request.get("model", model),
            "system_fingerprint": release,
        }

    def scored_request(self) -> Json:
        """The caller's request, with the logprobs that the signals need. `delivered` takes them out again."""
        wanted = max(self._request.get("top_logprobs", 0), TOP_LOGPROBS)
        request = {**self._request, "logprobs": True, "top_logprobs": wanted}
        if request.get("include_reasoning") is False:
            request["include_reasoning"] = True  # vLLM hides the logprobs along with the reasoning.
        return request

    def stamped(self, body: Json) -> Json:
        return body | self._stamp

    def unjudged(self, body: Json) -> Json:
        """In mode `off`: the engine's own reply, or chunk."""
        for choice in body["choices"]:
            choice.pop(MARKS, None)
        return self.stamped(body)

    def delivered(self, choice: Json, knowledge: Knowledge | None = None) -> Json:
        part = _part(choice)
        choice = {**choice, part: choice.get(part) or {}, "logprobs": self._asked_logprobs(choice)}
        for name in (MARKS, STATES):
            choice.pop(name, None)
        if self._request.get("include_reasoning") is False:
            choice[part] = {name: value for name, value in choice[part].items() if name not in _REASONING}
            choice |= {"logprobs": None, "token_ids": None}
        if choice.get("finish_reason") not in _FINISH_REASONS:
            choice["finish_reason"] = "length"  # The engine cut it off, for a reason of its own.
        return _with_verdict(choice, knowledge) if knowledge else choice

    def delivered_chunks(
        self, chunks: list[Json], knowledge: Knowledge | None = None, content: str | None = None
    ) -> list[Json]:
        """Chunks of one choice each. The last gets the verdict, and all of `content` where that replaces the draft."""
        choices = [chunk["choices"][0] for chunk in chunks]
        if content is not None:
            choices = [*(reworded(choice, "") for choice in choices[:-1]), reworded(choices[-1], content)]
        sent = [*map(self.delivered, choices[:-1]), self.delivered(choices[-1], knowledge)]
        return [self.stamped(chunk | {"choices": [choice]}) for chunk, choice in zip(chunks, sent, strict=True)]

    def withheld(self, index: int, message: str, knowledge: Knowledge) -> Json:
        """Built from nothing, so that no field of the draft can leave with it."""
        text: Json = {"content": message, "refusal": None}
        if asks_for_json(self._request):
            text = {"content": None, "refusal": message}
        part = {"delta": text} if self._request.get("stream") else {"message": {"role": "assistant", **text}}
        return _with_verdict({"index": index, **part, "logprobs": None, "finish_reason": "stop"}, knowledge)

    def withheld_chunks(self, index: int, message: str, knowledge: Knowledge) -> list[Json]:
        opening = {"index": index, "delta": {"role": "assistant"}, "logprobs": None, "finish_reason": None}
        return [self.chunk([choice]) for choice in (opening, self.withheld(index, message, knowledge))]

    def chunk(self, choices: list[Json], **fields: object) -> Json:
        return self.stamped({"object": "chat.completion.chunk", "choices": choices, **fields})

    def _asked_logprobs(self, choice: Json) -> Json | None:
        logprobs = choice.get("logprobs")
        if not self._request.get("logprobs") or not logprobs:
            return None
        count = self._request.get("top_logprobs", 0)
        entries = [
            {**_finite(entry), "top_logprobs": [_finite(top) for top in entry.get("top_logprobs", [])[:count]]}
            for entry in logprobs.get("content") or ()
        ]
        return {**logprobs, "content": entries}


def reworded(choice: Json, content: str) -> Json:
    """The draft's logprobs and token ids do not spell the new content, so they are left out."""
    part, kept = _part(choice), {name: value for name, value in choice.items() if name != "token_ids"}
    return kept | {part: (choice.get(part) or {}) | {"content": content}, "logprobs": None}


def _part(choice: Json) -> str:
    return "message" if "message" in choice else "delta"


def _with_verdict(choice: Json, knowledge: Knowledge) -> Json:
    verdict = {"knowledge": knowledge.model_dump()}
    # The openai SDK's stream helper keeps unknown fields only from a delta.
    return choice | verdict | ({"delta": choice["delta"] | verdict} if "delta" in choice else {})


def _finite(entry: Json) -> Json:
    logprob = entry.get("logprob")
    return entry if logprob is not None and math.isfinite(logprob) else {**entry, "logprob": _UNLIKELY}
