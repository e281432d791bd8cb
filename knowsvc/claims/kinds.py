"""A small network that tells from the encoder's vectors what a part does. `scripts/kinds` fits it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from knowsvc.claims.network import Network, Vectors
from knowsvc.protocol import PartKind

# A rewrite is a claim too: a translation, a summary or a new wording of the user's own text.
CLASSES = ("claim", "rewrite", "no_claim", "declines")
_KINDS: tuple[PartKind, ...] = ("claim", "claim", "no_claim", "declines")
SHIPPED = Path(__file__).with_name("kinds.safetensors")


def inputs_of(question: Vectors, parts: Vectors) -> Vectors:
    """A row for each part. The question counts, since "Sure!" is a claim only after a question."""
    return np.hstack([parts, np.broadcast_to(question, parts.shape)])


@dataclass(frozen=True)
class KindModel(Network):
    """A part is a claim from a probability of `threshold`, which is below a half: in doubt, it is."""

    threshold: Vectors

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Self:
        return super().load(path)

    def classes(self, inputs: Vectors) -> list[str]:
        probabilities = self.probabilities(inputs)
        claiming, others = probabilities[:, :2], probabilities[:, 2:]
        is_claim = claiming.sum(axis=1) >= self.threshold
        chosen = np.where(is_claim, claiming.argmax(axis=1), 2 + others.argmax(axis=1))
        return [CLASSES[index] for index in chosen]


def kind_of(name: str) -> PartKind:
    return _KINDS[CLASSES.index(name)]
