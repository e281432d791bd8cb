"""A reply with its confidences, as tokens."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from knowsvc.errors import KnowsvcError
from knowsvc.text.marks import Stated, mark

_TENTHS = [tenth / 10 for tenth in range(10)]


class MarkedReply(NamedTuple):
    """The tokens of a whole reply, and each confidence by the position of the token that states it."""

    tokens: list[int]
    confidences: dict[int, float]


class Marker:
    """A confidence is written as 0.0 to 0.9, so that one token decides it. A few samples never show certainty."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        columns = [each for each in zip(*map(self._encode, map(mark, _TENTHS)), strict=False) if len(set(each)) > 1]
        if len(columns) != 1 or len(set(columns[0])) != len(_TENTHS):
            raise KnowsvcError("RLMF needs a tokenizer in which one token tells 0.1 from 0.2, and this one has none")
        # The token for each tenth.
        self.digits: Sequence[int] = columns[0]

    def reply(self, sentences: Sequence[str]) -> MarkedReply:
        """Each of the `sentences` ends with its mark."""
        text, confidences = "", {}
        for sentence in map(Stated.read, sentences):
            confidence = min(sentence.marks[-1].confidence or 0, _TENTHS[-1])
            one, other = (self._encode(text + sentence.text + mark(tenth)) for tenth in _TENTHS[:2])
            confidences[next(at for at, token in enumerate(one) if token != other[at])] = confidence
            text += sentence.text + mark(confidence)
        return MarkedReply([*self._encode(text), self._tokenizer.eos_token_id], confidences)

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))
