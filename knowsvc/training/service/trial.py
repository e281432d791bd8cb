"""Measure a candidate against the active release. What the figures must show is for the trainer's gate to say."""

from collections.abc import Collection, Sequence

import numpy as np
from rich.console import RenderableType

from knowsvc.calibration.fitting import FEWEST_ROWS
from knowsvc.calibration.heads import Calibration
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.calibrating import calibrate, certifies, rejudge
from knowsvc.evaluation.report import compare, summarise
from knowsvc.evaluation.report.groups import Columns, Key
from knowsvc.evaluation.report.terminal import comparison_table
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import question_hash
from knowsvc.protocol import Json
from knowsvc.signals.states import HiddenStates
from knowsvc.stats.bootstrap import Estimate, Statistic, difference, estimate, resampled
from knowsvc.stats.tally import Floats


class Trial:
    """The active release's rows and a candidate's, each calibrated on the same questions and compared on the rest."""

    FEWEST_FITTED = FEWEST_ROWS

    def __init__(
        self,
        rival: Sequence[Row],
        rows: Sequence[Row],
        model: ModelIdentity,
        trained: Collection[str],
        *,
        answers_trained: bool,
        same_answers: bool = False,
        active: Calibration | None = None,
        audited: Collection[str] | None = None,
    ) -> None:
        """`rival` and `rows` are the same questions, in one order. Raises `DataError` where they allow no fit.

        `active` is the calibration that serves. Where the questions are no fair sample, `audited` has the hashes of
        those that are: only they certify a risk. A question that either side leaves ungraded is left out of both.
        """
        graded = [at for at, pair in enumerate(zip(rival, rows, strict=True)) if None not in (r.correct for r in pair)]
        rival, rows = [rival[at] for at in graded], [rows[at] for at in graded]
        uniform = None if audited is None else {row.key for row in rows if question_hash(row.question) in audited}
        # What the active release knows of other tasks holds only for the answers that it gives.
        kept = active if same_answers else None
        theirs, ours = (
            calibrate(
                side, model, kept, trained, answers_trained=answers_trained, uniform=uniform, same_meta_pass=False
            )
            for side in (rival, rows)
        )
        self._rival, self._active = theirs.held_out, active
        self.candidate, self.held_out = ours, ours.held_out
        # The candidate minus the active release.
        self.comparison = compare(theirs.held_out, ours.held_out)
        self.states_confidence = any("stated_confidence" in row.signals for row in rows)
        had_probe = any(HiddenStates.signal in row.signals for row in rival)
        self.loses_probe = had_probe and not ours.calibration.has_probes
        self.loses_certificate = bool(active and certifies(active) and not certifies(ours.calibration))

    def gains(self) -> dict[Key, Floats]:
        """Each figure's gain in every paired resample, by its scorer and its name."""
        return resampled(self._gain_over(self._rival), len(self.held_out))

    def gains_over_served(self) -> dict[Key, Estimate] | None:
        """Each figure's gain over the calibration that now serves, if one does."""
        if self._active is None:
            return None
        return estimate(self._gain_over(rejudge(self._rival, self._active)), len(self.held_out))

    def malformed_share(self) -> float:
        """The share of the candidate's replies that state no well-formed confidence."""
        return float(np.mean([not row.is_well_formed and row.reason != "model_declined" for row in self.held_out]))

    def report(self, about: Json) -> Json:
        return summarise(self.held_out, about).model_dump(mode="json")

    def table(self) -> RenderableType:
        return comparison_table(self.comparison, ("active", "candidate"))

    def _gain_over(self, theirs: Sequence[Row]) -> Statistic[Key]:
        return difference(Columns(theirs).statistic(), Columns(self.held_out).statistic())
