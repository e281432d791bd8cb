"""The commonest chunk of a stream, which an engine may hand over without reading all of it."""

from typing import NamedTuple

from knowsvc.protocol import Json


class TextChunk(NamedTuple):
    """A chunk that adds text to the first choice, and says nothing else."""

    content: str
    # Its `choices`, in JSON, as the engine wrote them.
    encoded: str

    def choice(self) -> Json:
        return {"index": 0, "delta": {"content": self.content}, "logprobs": None, "finish_reason": None}

    def whole(self) -> Json:
        return {"choices": [self.choice()]}
