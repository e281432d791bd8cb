"""Where a fit starts: at the model's general calibration, and where that has nothing to say, at the prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Calibration, Head, best_head
from knowsvc.protocol import Language, TaskName
from knowsvc.signals.probes import Probe


@dataclass(frozen=True)
class Start:
    """The heads and probes that a fit leaves only as far as its rows warrant."""

    heads: Sequence[Head] = ()
    probes: Mapping[str, Probe] = field(default_factory=dict)
    meta_prompts: Mapping[Language, str] = field(default_factory=dict)
    leaf_heads: Mapping[str, Head] = field(default_factory=dict)
    prior: Sequence[Head] = field(default_factory=lambda: list(prior.heads().values()))

    @classmethod
    def of(cls, general: Calibration | None) -> Self:
        if general is None:
            return cls()
        heads = [head for head in general.heads.values() if head.tasks]
        return cls(heads, general.probes, general.meta_prompts, general.leaf_heads)

    def without(self, source: str) -> Self:
        return replace(self, heads=[head for head in self.heads if source not in head.sources])

    def head(self, task: TaskName, sources: Sequence[str]) -> Head | None:
        return best_head(self.heads, task, sources) or best_head(self.prior, task, sources)
