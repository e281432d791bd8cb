"""A small fitted network, as it ships in the package. `scripts/networks.py` fits one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Network:
    """A classifier with one hidden layer."""

    hidden_weights: Vectors
    hidden_bias: Vectors
    output_weights: Vectors
    output_bias: Vectors

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**{name: array.astype(np.float32) for name, array in load_file(path).items()})

    def save(self, path: Path) -> None:
        save_file({name: np.ascontiguousarray(array, np.float16) for name, array in vars(self).items()}, path)

    def probabilities(self, inputs: Vectors) -> Vectors:
        """A row for each row of the inputs, and a column for each class."""
        hidden = np.maximum(inputs @ self.hidden_weights + self.hidden_bias, 0)
        logits = hidden @ self.output_weights + self.output_bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)
