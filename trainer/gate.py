"""Whether a candidate may replace the active release, judged on questions that neither learnt from."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from knowsvc.training import DataError, Json
from knowsvc.training.data import HELD_OUT_SHARE, Outcome, is_held_out, is_reserved
from knowsvc.training.service import Asked, Contest, Estimate, Evaluator, Trial
from trainer.budget import Budget

LEVEL = 0.1
# The gate needs evidence that accuracy and the final AUROC fall by less than this.
MARGIN = 0.03
# With fewer, a gain in the meta pass's AUROC of the size that ESMA brings (0.06) often goes unseen.
ENOUGH_HELD_OUT = 1000
_POWER = 0.8
# A smaller loss than this refuses nothing, however sure it is.
_SLIGHT = 0.01
# A meta pass has collapsed where it says Yes, or No, less than a third as often as it should.
_COLLAPSE = 1 / 3
# Each such reply fails closed.
_MOST_MALFORMED = 0.1
_FAITHFUL, _FINAL = ("faithful", "cmfg"), ("final", "auroc")
# A gain in any of these can pass a candidate.
_FIGURES = {_FAITHFUL: "cMFG*", ("meta", "auroc"): "the meta pass's AUROC", _FINAL: "the final AUROC"}


class _Gain(NamedTuple):
    key: tuple[str, str]
    p: float
    is_shown: bool


@dataclass(frozen=True)
class Check:
    passed: bool
    finding: str


@dataclass(frozen=True)
class Ruling:
    """The gate's checks of a trial."""

    trial: Trial
    checks: list[Check]
    # One sentence on what gains, and by how much.
    summary: str

    @property
    def refusal(self) -> str | None:
        return "; ".join(check.finding for check in self.checks if not check.passed) or None

    def evaluation(self, about: Json) -> Json:
        gate: Json = {"passed": self.refusal is None, "checks": [asdict(check) for check in self.checks]}
        gate["summary"] = self.summary
        gate["comparison"] = self.trial.comparison.model_dump(mode="json")
        gate["broad"] = self.trial.broad and self.trial.broad.model_dump(mode="json")
        return {**self.trial.report(about), "gate": gate}


@dataclass(frozen=True)
class Skipped:
    """The reason that the gate made no ruling."""

    why: str
    trial: None = None

    def evaluation(self, about: Json) -> Json:
        return {"about": about, "gate": {"passed": False, "skipped": self.why}}


def lack(questions: Sequence[str], *, fits: bool = True) -> str | None:
    """Why the gate cannot rule on these questions, if it cannot. With `fits`, some must calibrate the candidate."""
    held_out = sum(map(is_held_out, questions))
    fitted = sum(map(is_reserved, questions)) - held_out
    if held_out >= Trial.FEWEST_HELD_OUT and (fitted >= Trial.FEWEST_FITTED or not fits):
        return None
    if not fits:
        return (
            f"too few replies were given: {held_out} are held out, where it needs {Trial.FEWEST_HELD_OUT}. "
            "That takes about 300 replies, or 150 sentences of articles"
        )
    return (
        f"too few questions were asked: {held_out} are held out and {fitted} calibrate, where it needs "
        f"{Trial.FEWEST_HELD_OUT} and {Trial.FEWEST_FITTED}. That takes about 400 questions, and time to ask them"
    )


async def rule(
    evaluator: Evaluator,
    files: Path,
    asked: Asked,
    trained: Collection[str],
    budget: Budget,
    *,
    same_answers: bool,
    level: float,
    skip: str | None,
) -> Ruling | Skipped:
    """Judge the candidate in `files` against the active release's rows. Even to `skip`, it must load."""
    async with evaluator.candidate(files) as candidate:
        if why := skip or lack([row.question for _, row in asked.own if row.correct is not None], fits=evaluator.fits):
            return Skipped(why)
        try:
            trial = await evaluator.trial(
                candidate, files, asked, trained, same_answers=same_answers, seconds=budget.left
            )
        except DataError as error:
            return Skipped(str(error))
    return hold(trial, level)


def hold(trial: Trial, level: float = LEVEL) -> Ruling:
    change, gains = trial.comparison.difference, _gains(trial, level)
    checks = [_gain(trial, gains, level), _within_margin("accuracy", trial.served, level, accuracy=True)]
    for prefix, contest in (("against what serves now", trial.served), ("with both calibrated anew", trial.refitted)):
        if contest:
            ece = contest.comparison.difference.scorers["final"].ece
            checks.append(_within_margin(f"{prefix}, the final AUROC", contest, level))
            checks.append(_not_worse(f"{prefix}, the ECE", ece, better=-1))
    checks += _no_broad_loss(trial)
    if change.faithful:
        # RLMF leaves the meta pass untrained, and many an untrained one always says Yes.
        checks.append(_not_worse("cMFG*", change.faithful.cmfg, better=1))
    elif trial.has_new_meta:
        checks.append(_no_collapse(Outcome.of(trial.held_out)))
    if trial.states_confidence:
        checks += _stated_confidence(trial)
    if trial.left_out:
        found = f"{trial.left_out} of {trial.asked} questions got no verdict and are left out"
        checks.append(Check(trial.lost <= MARGIN * trial.asked, f"{found}, {trial.lost} of them only by the candidate"))
    if trial.loses_probe:
        checks.append(Check(False, "it would lose the active release's probe, as its rows are too few to fit one"))
    if trial.loses_certificate:
        checks.append(
            Check(False, "it certifies no risk where the active release does, so max_risk would withhold all")
        )
    return Ruling(trial, checks, _summary(trial, gains))


def _gains(trial: Trial, level: float) -> list[_Gain]:
    """Each test is a chance to pass, so they share the level. A gain that a refit alone would bring is none."""
    contests = [contest for contest in (trial.served, trial.refitted) if contest]
    tested = [key for key in _FIGURES if key in trial.served.gains]
    tested = [key for key in tested if np.nan_to_num(trial.served.gains[key]).any()] or tested
    gains = []
    for key in tested:
        # A resample that defines no figure is no evidence of a gain.
        p = max((1 + np.sum(~(each.gains[key] > 0))) / (1 + len(each.gains[key])) for each in contests)
        gains.append(_Gain(key, float(p), bool(p <= level / len(tested))))
    return gains


def _gain(trial: Trial, gains: Sequence[_Gain], level: float) -> Check:
    findings = ", ".join(
        f"{_FIGURES[gain.key]} {_signed(_figures(trial, gain.key)[2].value)} (p = {gain.p:.3f})" for gain in gains
    )
    if any(gain.is_shown for gain in gains):
        return Check(True, f"a gain is shown: {findings}")
    each = level / len(gains)
    reach = _detectable(trial.served.gains[gains[0].key], each)
    return Check(
        False,
        f"no gain is shown at p ≤ {each:.3g}: {findings}. "
        f"{trial.comparison.b.n} held-out questions can show a gain of about {reach:.3f} in the first",
    )


def _summary(trial: Trial, gains: Sequence[_Gain]) -> str:
    shown = [gain.key for gain in gains if gain.is_shown]
    served, rows = _course(trial, _FINAL), f"on {trial.comparison.b.n:,} held-out questions"
    if _FINAL in shown:
        return f"The served confidence gains: its AUROC {served} {rows}."
    if not shown:
        return f"Nothing is shown to gain: the served confidence's AUROC {served} {rows}."
    what = "The stated confidence" if shown[0] == _FAITHFUL else "Deciding early"
    gained = f"{_FIGURES[shown[0]]} {_course(trial, shown[0])} {rows}"
    return f"{what} gains: {gained}, while the served confidence shows no gain, and its AUROC {served}."


def _figures(trial: Trial, key: tuple[str, str]) -> list[Estimate]:
    """That of what serves, the candidate's, and their difference."""
    groups = (trial.comparison.a, trial.comparison.b, trial.comparison.difference)
    scorer, name = key
    if key == _FAITHFUL:
        return [getattr(group.faithful, name) for group in groups]
    return [group.scorers["meta" if scorer == "meta" else "final"].auroc for group in groups]


def _course(trial: Trial, key: tuple[str, str]) -> str:
    before, after, _ = _figures(trial, key)
    if before.value is None or after.value is None:
        return "is undefined"
    return f"goes from {before.value:.3f} to {after.value:.3f}"


def _no_broad_loss(trial: Trial) -> Iterator[Check]:
    if trial.broad is None:
        return
    change = trial.broad.difference
    final = change.scorers["final"]
    figures = {
        "accuracy": (change.accuracy, 1),
        "the final AUROC": (final.auroc, 1),
        "the Brier score": (final.brier, -1),
        "the error among known answers": (final.yes_failure, -1),
    }
    found, lost = [], []
    for name, (figure, better) in figures.items():
        found.append(f"{name} {_signed(figure.value)}")
        if figure.side_of(0) == -better and abs(figure.value or 0) > _SLIGHT:
            lost.append(found[-1])
    ruling = "it loses" if lost else "no loss is shown"
    yield Check(not lost, f"on {change.n} broad questions {ruling}: {', '.join(lost or found)}")


def _detectable(gains: NDArray[np.float64], level: float) -> float:
    return float((norm.isf(level) + norm.ppf(_POWER)) * np.std(np.nan_to_num(gains)))


def _within_margin(name: str, contest: Contest, level: float, *, accuracy: bool = False) -> Check:
    """A test of non-inferiority: it passes a true loss of the whole margin with a chance of half the level."""
    change, rows = contest.comparison.difference, contest.comparison.b.n
    value = (change.accuracy if accuracy else change.scorers["final"].auroc).value
    gains = contest.gains[Contest.ACCURACY if accuracy else _FINAL]
    if value is None or np.isnan(gains).mean() > level:
        return Check(False, f"{name} cannot be compared, as nearly all held-out answers are right, or nearly all wrong")
    lowest = float(np.nanquantile(gains, level / 2))
    found = f"({_signed(value)}, and at worst {_signed(lowest)})"
    is_sure_loss = np.nanquantile(gains, 1 - level / 2) < 0
    if lowest > -MARGIN and not (is_sure_loss and value < -_SLIGHT):
        return Check(True, f"{name} falls by less than {MARGIN:g}, if at all {found}")
    if is_sure_loss:
        return Check(False, f"{name} is worse {found}")
    wanted = rows * max((_detectable(gains[~np.isnan(gains)], level / 2) / MARGIN) ** 2, 1.1)
    more = math.ceil((wanted - rows) / HELD_OUT_SHARE / 100) * 100
    advice = f"If it is no worse, about {wanted:,.0f} held-out questions would show that: give {more:,} more in all"
    return Check(False, f"{name} may fall by more than {MARGIN:g} {found}. {advice}")


def _not_worse(name: str, change: Estimate, *, better: int) -> Check:
    worse = change.side_of(0) == -better
    return Check(not worse, f"{name} is {'worse' if worse else 'not detectably worse'} ({_signed(change.value)})")


def _no_collapse(outcome: Outcome) -> Check:
    yes, right = outcome.said_yes.mean(), outcome.correct.mean()
    collapsed = bool(yes < _COLLAPSE * right or 1 - yes < _COLLAPSE * (1 - right))
    shares = f"it says Yes to {yes:.0%}, and {right:.0%} are right"
    return Check(not collapsed, f"the meta pass has {'' if collapsed else 'not '}collapsed: {shares}")


def _stated_confidence(trial: Trial) -> Iterator[Check]:
    malformed = trial.malformed_share()
    yield Check(malformed <= _MOST_MALFORMED, f"{malformed:.0%} of its replies state no well-formed confidence")
    if figures := trial.comparison.b.faithful:
        lead = (figures.cmfg.value or 0) - (figures.constant_cmfg.value or 0)
        yield Check(lead > 1e-9, f"against always stating {figures.constant:g}, its cMFG* is {_signed(lead)}")


def _signed(value: float | None) -> str:
    return "undefined" if value is None else f"{value:+.3f}"
