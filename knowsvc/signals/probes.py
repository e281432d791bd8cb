"""Linear probes on hidden states.

A probe reads means of states, and a mean commutes with a product. So the engine multiplies each token's state by every
probe's weights where the state is, only those few numbers move, and the means are taken here.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from knowsvc.chat.states import Readout, States

# The name of the probe of a calibration of format 1, which serves every task.
ANY_TASK = "any"


class PoolWeights(BaseModel):
    """A probe's weights for one pool: the mean of some positions' states, at one depth."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    depth: int
    weights: list[float]


class Probe(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    bias: float
    pools: dict[str, PoolWeights]


class Probes:
    """A calibration's probes, with the one readout that serves them all. Each pool of each has a column in it."""

    def __init__(self, probes: Mapping[str, Probe]) -> None:
        self._probes = probes
        pools = {(name, pool): each for name, probe in probes.items() for pool, each in probe.pools.items()}
        self._columns = {key: column for column, key in enumerate(pools)}
        self._weights: dict[int, States] = {}
        for column, each in enumerate(pools.values()):
            shape = (len(each.weights), len(pools))
            self._weights.setdefault(each.depth, np.zeros(shape, np.float32))[:, column] = each.weights
        self.readout = Readout(self._weights)

    def pools_of(self, name: str) -> Sequence[str]:
        return list(self._probes[name].pools) if name in self._probes else ()

    def value(self, name: str, pooled: Mapping[str, States]) -> float:
        """`pooled` has the mean of each of this probe's pools, over rows that the readout gave."""
        probe = self._probes[name]
        return probe.bias + sum(float(pooled[pool][self._columns[name, pool]]) for pool in probe.pools)

    def project(self, raw: States, depths: Sequence[int]) -> States:
        """What an engine with this readout would have given, where it gave the states themselves."""
        parts = [raw[..., depths.index(depth), :] @ weights for depth, weights in self._weights.items()]
        return np.asarray(sum(parts), np.float32)
