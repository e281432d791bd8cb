"""The encoders that a server runs beside its model: a small one for sentences, and the reader."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]
# A premise, and a hypothesis.
Pair = tuple[str, str]


class Encoders(ABC):
    """Each method raises `EngineError` where its model cannot load or fails."""

    # The reader's name on the hub, or its folder. None where it is turned off.
    reader: str | None

    @abstractmethod
    async def describe(self, texts: Sequence[str]) -> Rows:
        """A row for each text, which tells what it does."""

    @abstractmethod
    async def embed(self, texts: Sequence[str]) -> Rows:
        """A row of length 1 for each text, which tells what it is about."""

    @abstractmethod
    async def entail(self, pairs: Sequence[Pair]) -> Rows:
        """A row for each pair: the logits of entailment, of neither, and of contradiction."""
