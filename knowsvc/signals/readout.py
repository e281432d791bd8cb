"""A trained meta adapter: for each task, a linear readout of one middle layer at the meta pass's last position.

It changes no weight, key or value. So every answer stays as it was, and the meta pass shares the answer's prefix.
"""

from collections.abc import Mapping, Sequence

from knowsvc.chat.states import States
from knowsvc.protocol import TaskName
from knowsvc.signals.probes import PoolWeights, Probe, Probes

# The pool of the state from which the meta pass says Yes or No.
POOL = "meta"


class MetaReadout:
    """The log-odds of Yes for each task that was trained. Other tasks keep the model's own."""

    def __init__(self, tasks: Mapping[TaskName, Probe]) -> None:
        self.tasks = dict(tasks)
        self._probes = Probes({str(task): probe for task, probe in tasks.items()})
        self.readout = self._probes.readout

    def log_odds(self, states: States, depths: Sequence[int]) -> dict[str, float]:
        """`states` are the meta pass's, either through `readout` or as they are at each of `depths`."""
        read = self._probes.project(states, depths) if states.ndim == 3 else states
        return {task: self._probes.value(task, {POOL: read[0]}) for task in self.tasks}


def task_readout(depth: int, weights: Sequence[float], bias: float) -> Probe:
    return Probe(bias=bias, pools={POOL: PoolWeights(depth=depth, weights=list(weights))})
