"""Where a fit starts: at the model's general calibration, and where that has nothing to say, at the prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Calibration, Head, Term, best_head
from knowsvc.protocol import Language
from knowsvc.signals.meta import LOG_ODDS, OWN_LOG_ODDS
from knowsvc.signals.options import OptionShare
from knowsvc.signals.probes import Probe
from knowsvc.tasks import Task

# What a server says of a label with no head: its probability among the options.
_OWN_SHARE = Head(
    sources=(OptionShare.name,), bias=0, terms={"option_log_odds": Term(weight=1, low=-8, high=8)}, rows=0
)


@dataclass(frozen=True)
class Start:
    """The heads and probes that a fit leaves only as far as its rows warrant."""

    general: Calibration | None = None
    heads: Sequence[Head] = ()
    prior: Sequence[Head] = field(default_factory=prior.heads)

    @classmethod
    def of(cls, general: Calibration | None) -> Self:
        """A calibration of the word rules reads other signals, so nothing starts from it."""
        if general is None or general.needs_word_rules:
            return cls()
        return cls(general, [head.reading(LOG_ODDS, in_place_of=OWN_LOG_ODDS) for head in general.heads.values()])

    @property
    def probes(self) -> Mapping[str, Probe]:
        return self.general.probes if self.general else {}

    @property
    def meta_prompts(self) -> Mapping[Language, str]:
        return self.general.meta_prompts if self.general else {}

    @property
    def reader(self) -> str:
        return (self.general and self.general.reader) or prior.READER

    def without(self, source: str) -> Self:
        heads, general = ([head for head in each if source not in head.sources] for each in (self.heads, self.prior))
        return replace(self, heads=heads, prior=general)

    def head(self, task: Task, sources: Sequence[str]) -> Head | None:
        for heads in (self.heads, self.prior):
            if head := best_head(heads, task.name, sources, structured=task.is_structured):
                return head
        return _OWN_SHARE if task.is_structured and OptionShare.name in sources else None
