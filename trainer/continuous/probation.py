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
        at_gate = ruling.trial.comparison.a.scorers["final"]
        before: dict[Kind, dict[str, Estimate]] = {"weighted": {name: getattr(at_gate, name) for name in _FIGURES}}
        return cls(release=release, before=before | _figures(calibration, parent))

    @property
    def days(self) -> float:
        """A window that holds all its answers. The server's own may be too short ever to hold enough labels."""
        return (time.time() - self.began) / 86_400 + 1

    @property
    def is_over(self) -> bool:
        return self.looks == len(_LOOKS)

    def look(self, calibration: Json, labels_wanted: int) -> str | None:
        """Why to roll back, if a look is due and finds a figure's whole interval above the one before."""
        labels = _entry(calibration, self.release).get("labels", {}).get("total", 0)
        due = sum(labels >= share * labels_wanted for share in _LOOKS)
        if due <= self.looks:
            return None
        self.looks = due
        for kind, figures in _figures(calibration, self.release).items():
            for name, then in self.before.get(kind, {}).items():
                now, self.compared = figures[name], True
                if then.high is not None and now.side_of(then.high) > 0:
                    figure = f"{_FIGURES[name]} is {now.value:.3f} on {labels} labels"
                    return f"its live {figure}, against {then.value:.3f} before"
        return None


def _entry(calibration: Json, release: str) -> Json:
    return next((entry for entry in calibration["data"] if entry["release"] == release), {})


def _figures(calibration: Json, release: str) -> dict[Kind, dict[str, Estimate]]:
    entry, kinds = _entry(calibration, release), tuple[Kind, ...](("weighted", "unweighted"))
    return {
        kind: {name: Estimate(**entry[kind][name]) for name in _FIGURES}
        for kind in kinds
        if entry.get(kind) and entry[kind]["effective_labels"] >= _FEWEST_LABELS
    }
