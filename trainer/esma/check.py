"""`--scope check`: a layer on top of the reader, which reads the states of its top layers.

Each claim is read once, so a member costs a small matrix product.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import binary_cross_entropy_with_logits

from knowsvc.training import DataError
from knowsvc.training.data import Outcome
from knowsvc.training.model import LOGITS, Parent, ReaderAdapter
from trainer.esma.noise import Evolving, Move
from trainer.esma.readout import Coordinates

_FEWEST_OF_A_KIND = 10
# Of a reader that tells nothing yet, so that the adapter's output stays finite.
_LEAST_SLOPE = 0.2


class CheckScope:
    """The adapter learns to move the reader's log-odds on their own scale, so the heads that read them still hold."""

    def __init__(self, rows: NDArray[np.float32], correct: Sequence[bool], reader: str, parent: Parent) -> None:
        """`rows` has the reader's logits and states for each claim. Raises `DataError` where they are too few."""
        self._parent, self._correct = parent, np.array(correct, bool)
        right, wrong = int(self._correct.sum()), int((~self._correct).sum())
        if min(right, wrong) < _FEWEST_OF_A_KIND:
            raise DataError(
                f"The reader was given {right} right claims and {wrong} wrong ones to learn from, and needs "
                f"{_FEWEST_OF_A_KIND} of each. Give more replies or more --minutes, and mark the wrong sentences"
            )
        blank = ReaderAdapter(reader=reader, bias=0, weights=[0] * (rows.shape[1] - LOGITS))
        self._start = parent.reader_adapter(reader) or blank
        logits = self._start.logits(rows)
        log_odds = logits[:, 0] - np.logaddexp(logits[:, 1], logits[:, 2])
        scale = LogisticRegression(class_weight="balanced").fit(log_odds[:, None], self._correct)
        self._slope = max(float(scale.coef_[0, 0]), _LEAST_SLOPE)
        self._untrained = torch.from_numpy(self._slope * log_odds + scale.intercept_[0]).float()
        self._coordinates = Coordinates(torch.from_numpy(rows[:, LOGITS:]))
        self._live = torch.zeros(self._coordinates.features.shape[1], requires_grad=True)
        self.weights = Evolving({"adapter": self._live})

    def __len__(self) -> int:
        return len(self._correct)

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        outcomes = []
        with torch.no_grad():
            for member in members:
                self.weights.perturb(member)
                outcomes.append(Outcome(self._correct[batch], self._log_odds(batch).double().sigmoid().numpy()))
        return outcomes

    def backward(self, batch: Sequence[int], correct: Sequence[bool]) -> None:
        """Right and wrong claims count alike, as in the balanced rewards."""
        wanted, share = torch.tensor(correct).float(), float(self._correct.mean())
        weights = torch.where(wanted > 0, 0.5 / share, 0.5 / (1 - share))
        binary_cross_entropy_with_logits(self._log_odds(batch), wanted, weights).backward()

    def adapter(self) -> ReaderAdapter:
        """With the parent's own added."""
        weights, bias = self._coordinates.on_states(self.weights.master["adapter"] / self._slope)
        summed = np.add(self._start.weights, weights).tolist()
        return ReaderAdapter(reader=self._start.reader, bias=self._start.bias + bias, weights=summed)

    def save(self, folder: Path) -> None:
        self._parent.write_reader_adapter(folder, self.adapter())

    def _log_odds(self, batch: Sequence[int]) -> torch.Tensor:
        rows = torch.tensor(batch)
        return self._untrained[rows] + self._coordinates.features[rows] @ self._live
