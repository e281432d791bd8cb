"""Measure a candidate against the active release. What the figures must show is for the trainer's gate to say."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from rich.console import RenderableType

from knowsvc.calibration.fitting import FEWEST_ROWS
from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.inheriting import after_training
from knowsvc.calibration.start import Start
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.calibrating.candidate import NewCalibration, calibrate, certifies
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.report import Comparison, compare, summarise
from knowsvc.evaluation.report.groups import ACCURACY, RowArrays
from knowsvc.evaluation.report.summary import with_left_out
from knowsvc.evaluation.report.terminal import comparison_table
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import is_held_out, question_hash
from knowsvc.protocol import Json, TaskName
from knowsvc.signals import SOURCES
from knowsvc.signals.base import Source
from knowsvc.signals.meta import LOG_ODDS, OWN_LOG_ODDS
from knowsvc.signals.reader import Reader
from knowsvc.signals.states import HiddenStates
from knowsvc.stats.bootstrap import difference, resampled
from knowsvc.training.service.general import is_general, with_early_heads


def _has(row: Row, source: Source) -> bool:
    return any(
        not claim.signals.keys().isdisjoint(source.directions) for claim in row.judged_claims
    ) or not row.signals.keys().isdisjoint(source.directions)


class Contest:
    """The candidate minus one rival, on the same rows."""

    ACCURACY = ACCURACY

    def __init__(self, theirs: Sequence[Row], ours: Sequence[Row]) -> None:
        self.comparison = compare(theirs, ours)
        # Each figure's gain in every paired resample, by its scorer and its name.
        self.gains = resampled(difference(RowArrays(theirs).statistic(), RowArrays(ours).statistic()), len(ours))


class Trial:
    """A candidate, calibrated on some questions and compared with what serves now on the rest, and on broad ones."""

    FEWEST_FITTED = FEWEST_ROWS
    FEWEST_HELD_OUT = 100
    FEWEST_BROAD = 50

    def __init__(
        self,
        rival: Sequence[Row],
        rows: Sequence[Row],
        model: ModelIdentity,
        trained: Collection[str],
        *,
        answers_trained: bool,
        retrained: Collection[TaskName] | None = None,
        fits: bool = True,
        active: Calibration | None = None,
        fitted_before: Collection[str] = (),
        audited: Collection[str] | None = None,
        broad: Sequence[tuple[Row, Row]] = (),
    ) -> None:
        """`rival` and `rows` are the same questions, in one order. Raises `DataError` where they allow no fit.

        Where the candidate gives the rival's answers, `retrained` has the tasks whose meta pass is new. `active` is the
        calibration that serves, and `fitted_before` has the hashes of the questions that it has seen. Where the
        questions are no fair sample, `audited` has the hashes of those that are: only they certify a risk. A question
        that either side leaves ungraded is left out of both. `broad` has both sides' rows of each broad question.
        Without `fits`, the candidate keeps the heads that serve.
        """
        # The questions that either side left without a verdict, and how many of them only the candidate did.
        either = (new if old.has_verdict else old for old, new in zip(rival, rows, strict=True))
        self._left_out = [row for row in either if not row.has_verdict]
        self.asked, self.left_out = len(rows), len(self._left_out)
        self.lost = self.left_out - sum(not row.has_verdict for row in rival)
        graded = [at for at, pair in enumerate(zip(rival, rows, strict=True)) if None not in (r.correct for r in pair)]
        rival, rows = [rival[at] for at in graded], [rows[at] for at in graded]
        hashes = {row.key: question_hash(row.question) for row in rows}
        unseen = {key for key, name in hashes.items() if name not in fitted_before}
        uniform = {key for key in unseen if audited is None or hashes[key] in audited}

        def calibrated(side: Sequence[Row], before: Calibration | None) -> NewCalibration:
            lacking = [each.name for each in SOURCES if not any(_has(row, each) for row in side)]
            return calibrate(
                side,
                model,
                before,
                trained,
                answers_trained=answers_trained,
                uniform=uniform,
                unseen_sources=lacking,
                start=Start.of(before),
            )

        # With no new meta pass, what is new is the reader.
        self.has_new_meta = retrained is None or bool(retrained)
        adapted = {row.task for row in rival if row.signals.get(LOG_ODDS) != row.signals.get(OWN_LOG_ODDS)}
        carried = active and after_training(active, retrained, adapted).model_copy(update={"model": model})
        if carried and not self.has_new_meta:
            carried = _beside_new_reader(carried)
        # Against the active release, calibrated anew. It tells the training's gain from that of a refit.
        self.refitted = None
        if not fits:
            kept, held_out = carried or no_calibration(model), [row for row in rows if is_held_out(row.question)]
            ours = NewCalibration(kept, [], rejudge(held_out, kept), active, [])
        elif carried is None or retrained is None or not is_general(active):
            ours = calibrated(rows, carried)
            self.refitted = Contest(calibrated(rival, active).held_out, ours.held_out)
        else:
            ours = calibrated(rows, carried)
            kept = with_early_heads(carried, ours.calibration)
            ours = replace(ours, calibration=kept, held_out=rejudge(ours.held_out, kept))
        self.candidate, self.held_out = ours, ours.held_out
        # The calibration that serves flatters itself on rows that it has seen. They count only if the rest are too few.
        judged = {row.key for row in ours.held_out}
        if self.refitted and len(judged & unseen) >= self.FEWEST_HELD_OUT:
            judged &= unseen
        serving = rejudge([row for row in rival if row.key in judged], active)
        self.served = Contest(serving, [row for row in ours.held_out if row.key in judged])
        self.comparison = self.served.comparison
        self.broad = _on_broad(broad, active, ours.calibration)
        self.states_confidence = any("stated_confidence" in row.signals for row in rows)
        had_probe = any(_has(row, HiddenStates()) for row in rival)
        self.loses_probe = had_probe and not ours.calibration.has_probes
        self.loses_certificate = bool(active and certifies(active) and not certifies(ours.calibration))

    def malformed_share(self) -> float:
        """The share of the candidate's replies that state no well-formed confidence."""
        return float(np.mean([not row.is_well_formed and row.reason != "model_declined" for row in self.held_out]))

    def report(self, about: Json) -> Json:
        return with_left_out(summarise(self.held_out, about), self._left_out).model_dump(mode="json")

    def table(self) -> RenderableType:
        return comparison_table(self.comparison, ("serving", "candidate"))


def no_calibration(model: ModelIdentity) -> Calibration:
    """The prior serves in its place."""
    return Calibration(source="own", model=model, meta_prompts={}, heads={})


def _beside_new_reader(calibration: Calibration) -> Calibration:
    """A bound on the risk holds only with the reader that it was certified with. Fields are read as before."""
    heads = {
        name: head.model_copy(update={"bound": None}) if Reader.name in head.sources and not head.structured else head
        for name, head in calibration.heads.items()
    }
    return calibration.model_copy(update={"heads": heads})


def _on_broad(pairs: Sequence[tuple[Row, Row]], active: Calibration | None, own: Calibration) -> Comparison | None:
    measured = [(old, new) for old, new in pairs if old.is_measured and new.is_measured]
    if not measured:
        return None
    theirs, ours = zip(*measured, strict=True)
    return compare(rejudge(theirs, active), rejudge(ours, own))
