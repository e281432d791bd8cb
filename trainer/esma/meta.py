"""`--scope meta`: for each task, a linear readout of the meta pass's hidden state, at the depth that tells most.

Answers are graded and states are recorded once, so a member costs a small matrix product.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from knowsvc.training import DataError
from knowsvc.training.data import MetaReadout, Outcome, Row, TaskName, meta_states, task_readout
from knowsvc.training.model import Parent
from trainer.esma.noise import Evolving, Move
from trainer.esma.readout import Coordinates, best_depth

# Beside the commonest task, one with fewer training rows keeps the meta pass that it has.
_FEWEST_ROWS = 100


class MetaScope:
    def __init__(self, rows: Sequence[Row], parent: Parent) -> None:
        """Raises `DataError` where the rows have nothing to teach."""
        self._parent = parent
        by_task = _teachable(rows)
        self.rows = [row for own in by_task.values() for row in own]
        self._correct = np.array([row.correct for row in self.rows])
        self.depths: dict[TaskName, int] = {}
        self._coordinates: dict[TaskName, Coordinates] = {}
        blocks = []
        for task, own in by_task.items():
            by_depth = [meta_states(row) for row in own]
            states = {depth: np.array([each[depth] for each in by_depth]) for depth in by_depth[0]}
            self.depths[task] = depth = best_depth(states, [bool(row.correct) for row in own])
            self._coordinates[task] = coordinates = Coordinates(torch.from_numpy(states[depth]))
            blocks.append(coordinates.features)
        # A row's features are 0 in every other task's columns.
        self.features = torch.block_diag(*blocks)
        self._sizes = [block.shape[1] for block in blocks]
        self._live = torch.zeros(self.features.shape[1], requires_grad=True)
        self.weights = Evolving({"readouts": self._live})

    def __len__(self) -> int:
        return len(self.rows)

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        features, outcomes = self.features[list(batch)], []
        with torch.no_grad():
            for member in members:
                self.weights.perturb(member)
                outcomes.append(Outcome(self._correct[batch], (features @ self._live).double().sigmoid().numpy()))
        return outcomes

    def backward(self, batch: Sequence[int], correct: Sequence[bool]) -> None:
        """Right and wrong answers count alike, as in the balanced rewards."""
        wanted = torch.tensor(correct).float()
        share = float(self._correct.mean())
        weights = torch.where(wanted > 0, 0.5 / share, 0.5 / (1 - share))
        binary_cross_entropy_with_logits(self.features[list(batch)] @ self._live, wanted, weights).backward()

    def readout(self) -> MetaReadout:
        """With the parent's readouts for any other task."""
        parts = zip(self._coordinates.items(), self.weights.master["readouts"].split(self._sizes), strict=True)
        own = {task: task_readout(self.depths[task], *each.on_states(part)) for (task, each), part in parts}
        inherited = self._parent.meta_readout()
        return MetaReadout((inherited.tasks if inherited else {}) | own)

    def save(self, folder: Path) -> None:
        self._parent.write_meta_readout(folder, self.readout())


def _teachable(rows: Sequence[Row]) -> dict[TaskName, list[Row]]:
    graded = [row for row in rows if row.is_measured and not row.is_structured and "meta_yes" in row.signals]
    by_task: dict[TaskName, list[Row]] = defaultdict(list)
    for row in filter(meta_states, graded):
        by_task[row.task].append(row)
    if graded and not by_task:
        raise DataError("The engine gave no hidden states for a meta adapter to read: see `knowsvc doctor`")
    mixed = {task: own for task, own in by_task.items() if len({row.correct for row in own}) == 2}
    if not mixed:
        raise DataError(
            f"The {len(graded)} training answers in free text are not both right and wrong ones, so there is nothing "
            "to learn. Give more questions or more --minutes, or check the gold answers"
        )
    fewest = min(_FEWEST_ROWS, max(map(len, mixed.values())))
    return {task: own for task, own in mixed.items() if len(own) >= fewest}
