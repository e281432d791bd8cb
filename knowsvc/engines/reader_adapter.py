"""A trained layer on top of the reader. It changes none of the reader's weights, so one reader serves every release."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from knowsvc.engines.encoders import LOGITS, Encoders, Pair, Rows, is_same_reader
from knowsvc.errors import EngineError


class ReaderAdapter(BaseModel):
    """A linear function of the states of the reader's top layers, which is added to its logit of entailment."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    reader: str
    bias: float
    weights: list[float]

    def logits(self, rows: Rows) -> Rows:
        """From what `Encoders.read` gives."""
        logits, states = rows[:, :LOGITS].copy(), rows[:, LOGITS:]
        if states.shape[1] != len(self.weights):
            raise EngineError(f"The release's reader adapter was trained on another model than this {self.reader}")
        logits[:, 0] += states @ np.array(self.weights, np.float32) + self.bias
        return logits


def adapted(encoders: Encoders, adapter: ReaderAdapter | None) -> Encoders:
    """Beside another reader than its own, an adapter does nothing."""
    if adapter and is_same_reader(adapter.reader, encoders.reader):
        return _Adapted(encoders, adapter, encoders.reader)
    return encoders


@dataclass
class _Adapted(Encoders):
    plain: Encoders
    adapter: ReaderAdapter
    reader: str | None

    async def describe(self, texts: Sequence[str]) -> Rows:
        return await self.plain.describe(texts)

    async def embed(self, texts: Sequence[str]) -> Rows:
        return await self.plain.embed(texts)

    async def read(self, pairs: Sequence[Pair]) -> Rows:
        return self.adapter.logits(await self.plain.read(pairs))
