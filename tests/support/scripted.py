"""An engine that says what a test tells it to, for replies that no small model gives on demand."""

from knowsvc.common.identity import ModelIdentity
from knowsvc.engines.base import Engine, NextToken, ServedModel, logprob_entry

_TOP = [("x", -1.0 - rank) for rank in range(6)]


class _Tokenizer:
    def encode(self, text, *, add_special_tokens=False):
        return [hash(text)]


class ScriptedEngine(Engine):
    """`script` is a list of a stream's deltas. An exception among them is raised in its place."""

    logprob = -0.5

    def __init__(self):
        identity = ModelIdentity(
            name="scripted", revision=None, weights="scripted", quantization=None, chat_template=""
        )
        self.model = ServedModel(("org/scripted",), identity, _Tokenizer(), frozenset(), "unknown", None)
        self.requests = []
        self.say({"content": "Paris"})

    def say(self, *script, finish_reason="stop", **ending):
        self.script, self.ending = script, {"finish_reason": finish_reason, **ending}

    async def score_next(self, request, groups):
        return NextToken([-1.0, -2.0])

    async def complete(self, request):
        message, entries, calls = {"role": "assistant", "content": None}, [], {}
        for choice in self._choices(request):
            entries += (choice["logprobs"] or {}).get("content", [])
            for name in choice["delta"].keys() - {"tool_calls"}:
                message[name] = (message.get(name) or "") + choice["delta"][name]
            for piece in choice["delta"].get("tool_calls", ()):
                whole = {"id": piece.get("id"), "type": "function", "function": piece["function"] | {"arguments": ""}}
                calls.setdefault(piece["index"], whole)["function"]["arguments"] += piece["function"]["arguments"]
        message |= {"tool_calls": list(calls.values())} if calls else {}
        choice = {"index": 0, "message": message, "logprobs": {"content": entries} if entries else None}
        return {"choices": [choice | self.ending], "usage": self._usage()}

    async def stream(self, request):
        for choice in self._choices(request):
            yield {"choices": [choice]}
        yield {"choices": [{"index": 0, "delta": {}, "logprobs": None, **self.ending}]}
        if request.get("stream_options"):
            yield {"choices": [], "usage": self._usage()}

    def _choices(self, request):
        self.requests.append(request)
        for delta in self.script:
            if isinstance(delta, Exception):
                raise delta
            texts = [piece["function"]["arguments"] for piece in delta.get("tool_calls", ())] or delta.values()
            entries = [logprob_entry(text, self.logprob, [(text, self.logprob), *_TOP]) for text in texts]
            logprobs = {"content": entries} if request.get("logprobs") else None
            yield {"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": None}

    def _usage(self):
        counts = {"prompt_tokens": 9, "completion_tokens": len(self.script), "total_tokens": 9 + len(self.script)}
        return counts | {"prompt_tokens_details": {"cached_tokens": 4}}


def call(index, arguments, name=None):
    """A delta with a piece of one tool call. The first piece has its name."""
    opening = {"id": f"call_{index}", "type": "function"} if name else {}
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return {"tool_calls": [{"index": index, **opening, "function": function}]}
