"""A reply's parts with their kinds, and what sort of reply that makes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from knowsvc.claims.parts import Part, split
from knowsvc.protocol import PartKind
from knowsvc.text.words import Span


@dataclass(frozen=True)
class Outline:
    """What is known of a reply before any of it is scored. Its spans are in the answer."""

    parts: Sequence[Part]
    # The reply as a whole. It declines only if it claims nothing.
    kind: PartKind
    # The parts to score. Where none is a claim, that is all of them, for a request that has every reply scored.
    scored: Sequence[Span]
    # See `traits.py`.
    traits: tuple[str, ...] = ()

    @classmethod
    def of(cls, parts: Sequence[Part], traits: tuple[str, ...] = ()) -> Self:
        claims = [part for part in parts if part.kind == "claim"]
        kind: PartKind = "no_claim"
        if claims or not parts:
            kind = "claim"
        elif any(part.kind == "declines" for part in parts):
            kind = "declines"
        return cls(parts, kind, [(part.start, part.end) for part in claims or parts], traits)

    @classmethod
    def unread(cls, answer: str) -> Self:
        """Of an answer that no model has read, such as JSON or a label. All of it is claimed."""
        return cls.of(split(answer, "en"))
