"""What a fit learns from: one answer's signals and pooled states, with its grade."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from knowsvc.chat.states import States
from knowsvc.signals.base import Signals
from knowsvc.signals.probes import Probe


class PooledStates(BaseModel):
    """The mean states of an answer's pools. As numbers, they would take ten times the memory."""

    depths: tuple[int, ...]
    default_depth: int
    # Each is `[depth, width]` in float16, as base64.
    pools: dict[str, str]

    @classmethod
    def pack(cls, pooled: Mapping[str, States], depths: Sequence[int], default_depth: int) -> Self:
        packed = {name: base64.b64encode(states.astype("<f2").tobytes()).decode() for name, states in pooled.items()}
        return cls(depths=tuple(depths), default_depth=default_depth, pools=packed)

    def at(self, pool: str, depth: int) -> States:
        states = np.frombuffer(base64.b64decode(self.pools[pool]), "<f2").reshape(len(self.depths), -1)
        return np.asarray(states[self.depths.index(depth)], np.float32)

    def value_of(self, probe: Probe) -> float | None:
        if not probe.pools.keys() <= self.pools.keys():
            return None
        return probe.bias + sum(float(self.at(name, each.depth) @ each.weights) for name, each in probe.pools.items())


@dataclass(frozen=True)
class Example:
    signals: Signals
    correct: bool
    # Examples of one question have one group, and cross-validation keeps them together.
    group: str
    states: PooledStates | None = None

    def with_signal(self, name: str, value: float) -> Self:
        return replace(self, signals=self.signals | {name: value})
