"""Whether a candidate may replace the active release, judged on questions that neither learnt from."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy.stats import norm

from knowsvc.calibration.heads import Calibration
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.calibrating import Candidate, calibrate, certifies, rejudge
from knowsvc.evaluation.fitting import FEWEST_ROWS
from knowsvc.evaluation.report import Comparison, compare, summarise
from knowsvc.evaluation.report.groups import Columns
from knowsvc.evaluation.report.schema import FaithfulFigures
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import is_held_out, part_of, question_hash
from knowsvc.protocol import Json
from knowsvc.stats.bootstrap import Estimate, Statistic, difference, estimate, resampled
from knowsvc.stats.tally import Floats

LEVEL = 0.1
FEWEST_HELD_OUT = 100
# With fewer, a gain in the meta pass's AUROC of the size that ESMA brings (0.06) often goes unseen.
ENOUGH_HELD_OUT = 1000
_POWER = 0.8
# A meta pass has collapsed where it says Yes, or No, less than a third as often as it should.
_COLLAPSE = 1 / 3
# Each such reply fails closed.
_MOST_MALFORMED = 0.1


@dataclass(frozen=True)
class Check:
    passed: bool
    finding: str


@dataclass(frozen=True)
class Ruling:
    candidate: Candidate
    # The candidate minus the active release, both calibrated on the same rows.
    comparison: Comparison
    checks: list[Check]

    @property
    def refusal(self) -> str | None:
        return "; ".join(check.finding for check in self.checks if not check.passed) or None

    def evaluation(self, about: Json) -> Json:
        gate = {"passed": self.refusal is None, "checks": [asdict(check) for check in self.checks]}
        report = summarise(self.candidate.held_out, about).model_dump(mode="json")
        return {**report, "gate": {**gate, "comparison": self.comparison.model_dump(mode="json")}}


def is_examined(question: str) -> bool:
    """Held out, or there to fit the calibrations."""
    return part_of(question) != "train"


def lack(questions: Sequence[str]) -> str | None:
    """Why the gate cannot rule on these questions, if it cannot."""
    held_out = sum(map(is_held_out, questions))
    fitted = sum(map(is_examined, questions)) - held_out
    if held_out >= FEWEST_HELD_OUT and fitted >= FEWEST_ROWS:
        return None
    return (
        f"too few questions were asked: {held_out} are held out and {fitted} calibrate, where it needs "
        f"{FEWEST_HELD_OUT} and {FEWEST_ROWS}. That takes about 400 questions, and the minutes to ask them"
    )


def hold(
    rival: Sequence[Row],
    rows: Sequence[Row],
    model: ModelIdentity,
    trained: Collection[str],
    *,
    answers_trained: bool,
    level: float = LEVEL,
    active: Calibration | None = None,
    audited: Collection[str] | None = None,
) -> Ruling:
    """`rival` and `rows` are the same questions, in one order. Raises `DataError` where they allow no ruling.

    `active` is the calibration that serves. Where the questions are no fair sample, `audited` has the hashes of
    those that are: only they certify a risk.
    """
    uniform = None if audited is None else {row.key for row in rows if question_hash(row.question) in audited}
    theirs, ours = (
        calibrate(side, model, None, trained, answers_trained=answers_trained, uniform=uniform)
        for side in (rival, rows)
    )
    comparison = compare(theirs.held_out, ours.held_out)
    change, final = comparison.difference, comparison.difference.scorers["final"]
    checks = [
        _gain(theirs.held_out, ours.held_out, comparison, level),
        _not_worse("accuracy", change.accuracy, better=1),
        _not_worse("the final AUROC", final.auroc, better=1),
        _not_worse("the ECE", final.ece, better=-1),
    ]
    if active:
        checks += _against_served(rejudge(theirs.held_out, active), ours.held_out)
    if change.faithful:
        # RLMF leaves the meta pass untrained, and many an untrained one always says Yes.
        checks.append(_not_worse("cMFG*", change.faithful.cmfg, better=1))
    else:
        checks.append(_no_collapse(ours.held_out))
    if any("stated_confidence" in row.signals for row in rows):
        checks.append(_keeps_format(ours.held_out))
        checks += [_beats_a_constant(comparison.b.faithful)] if comparison.b.faithful else []
    if active and active.probe and not ours.calibration.probe:
        checks.append(Check(False, "it would lose the active release's probe, which logged replies cannot fit"))
    if active and certifies(active) and not certifies(ours.calibration):
        checks.append(
            Check(False, "it certifies no risk where the active release does, so max_risk would withhold all")
        )
    return Ruling(ours, comparison, checks)


def _gain(theirs: Sequence[Row], ours: Sequence[Row], comparison: Comparison, level: float) -> Check:
    """Each test is a chance to pass, so they share the level."""
    draws = resampled(_paired(theirs, ours), len(ours))
    change = comparison.difference
    tests = {
        "the meta pass's AUROC": (draws["meta", "auroc"], change.scorers["meta"].auroc),
        "the final AUROC": (draws["final", "auroc"], change.scorers["final"].auroc),
    }
    if change.faithful:
        tests = {"cMFG*": (draws["faithful", "cmfg"], change.faithful.cmfg), **tests}
    # A resample that defines no figure is no evidence of a gain.
    p_values = {name: (1 + np.sum(~(gains > 0))) / (1 + len(gains)) for name, (gains, _) in tests.items()}
    findings = ", ".join(f"{name} {_signed(tests[name][1].value)} (p = {p:.3f})" for name, p in p_values.items())
    if min(p_values.values()) <= (each := level / len(tests)):
        return Check(True, f"a gain is shown: {findings}")
    reach = _detectable(next(iter(tests.values()))[0], each)
    return Check(
        False,
        f"no gain is shown at p ≤ {each:.3g}: {findings}. "
        f"{len(ours)} held-out questions can show a gain of about {reach:.3f} in the first",
    )


def _paired(theirs: Sequence[Row], ours: Sequence[Row]) -> Statistic[tuple[str, str]]:
    return difference(Columns(theirs).statistic(), Columns(ours).statistic())


def _detectable(gains: Floats, level: float) -> float:
    return float((norm.isf(level) + norm.ppf(_POWER)) * np.std(np.nan_to_num(gains)))


def _not_worse(name: str, change: Estimate, *, better: int) -> Check:
    worse = change.side_of(0) == -better
    return Check(not worse, f"{name} is {'worse' if worse else 'not detectably worse'} ({_signed(change.value)})")


def _against_served(served: Sequence[Row], ours: Sequence[Row]) -> list[Check]:
    """A few hundred questions can give both sides a worse calibration than the one that would be replaced."""
    change = estimate(_paired(served, ours), len(ours))
    return [
        _not_worse("against the calibration that now serves, the AUROC", change["final", "auroc"], better=1),
        _not_worse("against that calibration, the ECE", change["final", "ece"], better=-1),
    ]


def _no_collapse(rows: Sequence[Row]) -> Check:
    columns = Columns(rows)
    yes, right = columns.scorers["meta"].yes.mean(), columns.correct.mean()
    collapsed = bool(yes < _COLLAPSE * right or 1 - yes < _COLLAPSE * (1 - right))
    shares = f"it says Yes to {yes:.0%}, and {right:.0%} are right"
    return Check(not collapsed, f"the meta pass has {'' if collapsed else 'not '}collapsed: {shares}")


def _keeps_format(rows: Sequence[Row]) -> Check:
    malformed = float(np.mean([not row.is_well_formed and row.reason != "model_declined" for row in rows]))
    return Check(malformed <= _MOST_MALFORMED, f"{malformed:.0%} of its replies state no well-formed confidence")


def _beats_a_constant(figures: FaithfulFigures) -> Check:
    lead = (figures.cmfg.value or 0) - (figures.constant_cmfg.value or 0)
    return Check(lead > 1e-9, f"against always stating {figures.constant:g}, its cMFG* is {_signed(lead)}")


def _signed(value: float | None) -> str:
    return "undefined" if value is None else f"{value:+.3f}"
