"""Give every engine's stream one shape: each choice ends once, and the token counts come last, by themselves."""

from knowsvc.chat.draft import message_field
from knowsvc.errors import EngineError
from knowsvc.protocol import Json

_SAID = ("content", "refusal", "reasoning", "reasoning_content", "tool_calls", "function_call")


class Endings:
    """A filter for one stream's chunks. A proxy may put an empty choice beside the counts, or repeat an ending."""

    def __init__(self) -> None:
        self._ended: set[int] = set()
        # The counts that have come only beside a choice so far.
        self._unsent_usage: Json | None = None

    def __call__(self, chunk: Json) -> Json | None:
        """The chunk without the pieces of choices that have ended. None where that leaves nothing to send."""
        pieces = [piece for piece in chunk["choices"] if self._goes_on(piece)]
        if usage := chunk.get("usage"):
            self._unsent_usage = usage if pieces else None
        if len(pieces) == len(chunk["choices"]):
            return chunk
        return chunk | {"choices": pieces} if pieces or usage else None

    def last_chunk(self) -> Json | None:
        """A chunk for the counts, if the engine gave them none of their own."""
        return {"choices": [], "usage": self._unsent_usage} if self._unsent_usage else None

    def _goes_on(self, piece: Json) -> bool:
        if piece["index"] in self._ended:
            said = piece.get(message_field(piece)) or {}
            if any(map(said.get, _SAID)):
                raise EngineError("The engine's stream went on after its answer had ended", status=502)
            return False
        if piece.get("finish_reason"):
            self._ended.add(piece["index"])
        return True
