"""Where a meta adapter reads, and the coordinates that it evolves in."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

_COMPONENTS = 256
# The spread of the log-odds when every component's coordinate is about 1.
_REACH = 3
# Ridge penalties, for each number of the state.
_PENALTIES = np.array([0.5, 2, 8])


def best_depth(states: Mapping[int, NDArray[np.float32]], correct: Sequence[bool]) -> int:
    """The depth at which a ridge fit best predicts each row's grade, with that row held out."""

    def score(depth: int) -> float:
        inputs = scale(states[depth].astype(np.float64))
        return float(RidgeCV(_PENALTIES * inputs.shape[1]).fit(inputs, np.array(correct, float)).best_score_)

    return max(states, key=score)


class Coordinates:
    """A constant, and the principal components of the standardised states.

    Noise on raw weights would go mostly to a few huge activations. The components are not whitened, so the weak ones,
    which would overfit, move least.
    """

    def __init__(self, states: torch.Tensor) -> None:
        states = states.double()
        self._mean, spread = states.mean(0), states.std(0)
        spread += 0.05 * spread.median() + 1e-8
        _, strengths, directions = torch.linalg.svd((states - self._mean) / spread, full_matrices=False)
        total = (strengths[:_COMPONENTS].square().sum() / len(states) + 1e-8).sqrt()
        self._basis = directions[:_COMPONENTS] * _REACH / total / spread
        self.features = torch.cat([torch.ones(len(states), 1), (states - self._mean) @ self._basis.T], 1).float()

    def on_states(self, coordinates: torch.Tensor) -> tuple[list[float], float]:
        """The weights and the bias that give the same log-odds from a state itself."""
        weights = coordinates[1:].double() @ self._basis
        return weights.tolist(), float(coordinates[0] - weights @ self._mean)
