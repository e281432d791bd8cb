"""The encoders that a server runs beside its model: a small one for sentences, and the reader."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from knowsvc.common import telemetry
from knowsvc.errors import EngineError

DEFAULT_READER = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
Rows = NDArray[np.float32]
# A premise, and a hypothesis.
Pair = tuple[str, str]
# Those of entailment, of neither, and of contradiction.
LOGITS = 3


def is_same_reader(one: str | None, other: str | None) -> bool:
    """A folder stands for the model on the hub that has its name."""
    return bool(one and other and PurePath(one).name == PurePath(other).name)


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
    async def read(self, pairs: Sequence[Pair]) -> Rows:
        """A row for each pair: the reader's logits, and then the states of its top layers."""

    async def entail(self, pairs: Sequence[Pair]) -> Rows:
        """A row for each pair: the logits of entailment, of neither, and of contradiction."""
        return (await self.read(pairs))[:, :LOGITS]


# From the encoder's name, the reader's and their device.
OpenEncoders = Callable[[str, str | None, str], Encoders]


@contextmanager
def reporting_reader() -> Iterator[None]:
    """A call of the reader, whose success or failure the metrics show."""
    try:
        yield
    except EngineError:
        telemetry.reader_up.set(0)
        raise
    telemetry.reader_up.set(1)
