"""Whether a promoted release is calibrated worse on live traffic than the one before it was."""

import time
from typing import Literal, Self

from pydantic import BaseModel, Field

from knowsvc.training import Json
from knowsvc.training.service import Estimate
from trainer.gate import Ruling

# The live figures for all answers, and those for the labelled ones. Only like is compared with like.
Kind = Literal["weighted", "unweighted"]

_FIGURES = {"brier": "Brier score", "ece": "ECE"}
# It is looked at only when these shares of its labels are in: a look at every poll would find a fault by chance.
_LOOKS = (0.25, 0.5, 1)
_FEWEST_LABELS = 20


class Probation(BaseModel):
    release: str
    before: dict[Kind, dict[str, Estimate]]
    began: float = Field(default_factory=time.time)
    looks: int = 0
    # Some look had figures of a kind that the release before also had.
    compared: bool = False

    @classmethod
    def begin(cls, release: str, parent: str, calibration: Json, ruling: Ruling) -> Self:
        """Where the parent has no live figures for all answers, its figures at the gate stand in."""
        rival = ruling.trial.comparison.a
        at_gate = {name: getattr(rival.scorers["final"], name) for name in _FIGURES} | {"accuracy": rival.accuracy}
        before: dict[Kind, dict[str, Estimate]] = {"weighted": at_gate}
        return cls(release=release, before=before | _figures(calibration, parent))

    @property
    def days(self) -> float:
        """A window that holds all its answers. The server's own may be too short ever to hold enough labels."""
        return (time.time() - self.began) / 86_400 + 1

    @property
    def is_over(self) -> bool:
        return self.looks == len(_LOOKS)

    def look(self, calibration: Json, labels_wanted: int) -> str | None:
        """Why to roll back, if a look is due and finds a figure worse than before, beyond what accuracy explains."""
        labels = _entry(calibration, self.release).get("labels", {}).get("total", 0)
        due = sum(labels >= share * labels_wanted for share in _LOOKS)
        if due <= self.looks:
            return None
        self.looks = due
        for kind, figures in _figures(calibration, self.release).items():
            if (before := self.before.get(kind)) is None:
                continue
            self.compared = True
            for name in filter(before.__contains__, _FIGURES):
                now, then = figures[name], before[name]
                if then.high is not None and now.side_of(then.high + _rise(before, figures)) > 0:
                    figure = f"{_FIGURES[name]} is {now.value:.3f} on {labels} labels"
                    return f"its live {figure}, against {then.value:.3f} before"
        return None


def _rise(before: dict[str, Estimate], now: dict[str, Estimate]) -> float:
    """The rise in accuracy. Making that share of wrong answers right adds at most as much to either figure."""
    old, new = (each["accuracy"].value if "accuracy" in each else None for each in (before, now))
    return 0 if old is None or new is None else max(0, new - old)


def _entry(calibration: Json, release: str) -> Json:
    return next((entry for entry in calibration["data"] if entry["release"] == release), {})


def _figures(calibration: Json, release: str) -> dict[Kind, dict[str, Estimate]]:
    entry, kinds = _entry(calibration, release), tuple[Kind, ...](("weighted", "unweighted"))
    return {
        kind: {name: Estimate(**entry[kind][name]) for name in (*_FIGURES, "accuracy")}
        for kind in kinds
        if entry.get(kind) and entry[kind]["effective_labels"] >= _FEWEST_LABELS
    }
