"""What the figures mean for the operator, in plain words. It claims no more than the rows support."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from knowsvc.evaluation.report.doubts import is_one_sided
from knowsvc.evaluation.report.labels import count, number, percent
from knowsvc.evaluation.report.schema import Group, Report
from knowsvc.evaluation.report.thresholds import MIN_ANSWERED
from knowsvc.evaluation.rows import listed
from knowsvc.tasks import is_chat

# With fewer right answers, or fewer wrong ones, an AUROC is uncertain by more than about 0.1.
_ENOUGH_OF_EACH = 30
# A gap between confidence and accuracy, beyond sampling noise, that would mislead a choice of threshold.
_NOTABLE_GAP = 0.03
# An error rate earns praise only where its whole interval is below this.
_TOLERATED_ERROR = 0.2

_Tone = Literal["good", "caution", "bad"]


class Takeaway(NamedTuple):
    tone: _Tone
    title: str
    detail: str


def findings(report: Report) -> list[Takeaway]:
    """First that the run is unfinished, if it is. Then the verdict on the confidence, and whatever else applies."""
    figures = (_signal, _unanswered, _one_sided, _flag, _automation, _calibration, _baseline)
    shortcuts = (_task_shortcut, _set_shortcut)
    of_figures = (*figures, *shortcuts) if report.n else (_nothing_measured, _unanswered)
    checks = (_failed, *of_figures, _unscored, _ungraded, _no_claim, _cut_off, _echoes)
    return [finding for check in checks if (finding := check(report))]


def _right_and_wrong(report: Report) -> tuple[int, int]:
    right = round((report.accuracy or 0) * report.n)
    return right, report.n - right


def _enough_rows(report: Report) -> bool:
    return min(_right_and_wrong(report)) >= _ENOUGH_OF_EACH


def _nothing_measured(report: Report) -> Takeaway:
    return Takeaway(
        "caution",
        "No reply was both graded and a claim, so there are no figures",
        "Rows of the task `chat` have no grade. They show how often the server finds that a reply claims nothing.",
    )


def _one_sided(report: Report) -> Takeaway | None:
    shares = []
    for name, task in report.tasks.items():
        if task.figures:
            accuracy = task.figures.accuracy.value or 0
            if is_one_sided(round(accuracy * task.figures.n), task.figures.n):
                shares.append(f"{percent(accuracy)} on {name}")
    if not shares:
        return None
    return Takeaway(
        "caution",
        f"Check the grading: accuracy is {', '.join(shares)}",
        "Grades this alike often come from a wrong column, or from replies that were cut off. Read some in rows.jsonl.",
    )


def _signal(report: Report) -> Takeaway:
    auroc = report.overall.scorers["final"].auroc
    if auroc.value is None or not _enough_rows(report):
        right, wrong = _right_and_wrong(report)
        return Takeaway(
            "caution",
            f"There are too few {'right' if right < wrong else 'wrong'} answers to judge the confidence: "
            f"{min(right, wrong)}, where it takes {_ENOUGH_OF_EACH}",
            f"This run has {right:,} right and {wrong:,} wrong. It takes a few hundred questions for figures to act "
            "on. Read everything below as a first look.",
        )
    detail = (
        f"Given one right and one wrong answer, it ranks the right one higher {percent(auroc.value)} of the "
        f"time (likely {percent(auroc.low)} to {percent(auroc.high)}). A coin toss would manage 50%."
    )
    if auroc.side_of(0.5) < 0:
        return Takeaway("bad", "The confidence is higher on wrong answers: do not rely on it", detail)
    if auroc.side_of(0.5) == 0:
        return Takeaway("bad", "Nothing here shows that the confidence beats chance: do not rely on it", detail)
    if auroc.value < 0.65:
        return Takeaway("caution", "The confidence barely tells right answers from wrong ones", detail)
    if auroc.value < 0.8:
        return Takeaway("good", "The confidence is a useful guide to which answers are right", detail)
    return Takeaway("good", "The confidence tells right answers from wrong ones well", detail)


def _flag(report: Report) -> Takeaway:
    final = report.overall.scorers["final"]
    wrong_yes, right_no = final.yes_failure.value, final.no_failure.value
    overall = f"Of all answers, {percent(report.accuracy)} are right."
    if wrong_yes is None or right_no is None:
        word = "never" if wrong_yes is None else "always"
        return Takeaway("bad", f"At this threshold the flag {word} says “knows”", f"So it filters nothing. {overall}")
    known = round((final.yes_ratio.value or 0) * report.n)
    error = final.yes_failure
    assert error.low is not None and error.high is not None
    tone: _Tone = "caution"
    if wrong_yes <= 0.1 and error.high <= _TOLERATED_ERROR and _enough_rows(report):
        tone = "good"
    elif error.low >= 0.5:
        tone = "bad"
    return Takeaway(
        tone,
        f"When the flag says “knows”, {percent(1 - wrong_yes)} of answers are right",
        f"That rests on {count(known, 'answer')}, so it is likely {percent(1 - error.high)} to "
        f"{percent(1 - error.low)}. The flag says so for {percent(final.yes_ratio.value)} of the questions. Of the "
        f"other answers, {percent(right_no)} are right. {overall}",
    )


def _automation(report: Report) -> Takeaway | None:
    if not _enough_rows(report):
        return None
    met = [(target, cut) for target, cut in report.automation.items() if cut]
    if not met:
        return Takeaway(
            "bad",
            f"No threshold brings errors down to {percent(max(report.automation))}",
            f"None does while passing at least {MIN_ANSWERED} answers. For unattended use, these questions "
            "need a stronger model, or context to answer from.",
        )
    (target, cut), *looser = met
    others = "".join(
        f"If {percent(risk)} may be wrong, {percent(other.coverage)} could be answered. " for risk, other in looser
    )
    return Takeaway(
        "good" if cut.coverage >= 0.25 and (cut.error.high or 0) <= _TOLERATED_ERROR else "caution",
        f"If {percent(target)} of answers may be wrong, about {percent(cut.coverage)} of questions could be answered",
        f"A `min_confidence` of {cut.threshold!r} passes {count(cut.answered, 'answer')} here, of which "
        f"{percent(cut.error.value)} are wrong. {others}Such thresholds are picked in hindsight, so they flatter. "
        "For a guarantee, run `knowsvc calibrate` on these questions and set `max_risk`.",
    )


def _calibration(report: Report) -> Takeaway | None:
    remedy = "Run `knowsvc calibrate` on questions like these."
    if report.uncalibrated:
        return Takeaway(
            "caution",
            "The confidence is not calibrated",
            f"For {count(report.uncalibrated, 'answer')} it was not fitted on that sort of reply, "
            f"so 0.9 need not mean right nine times in ten. {remedy}",
        )
    if report.ece is None or report.ece_by_chance is None or not _enough_rows(report):
        return None
    detail = (
        f"On average it is {100 * report.ece:.1f} percentage points from the share that is really right. "
        f"Chance alone would give about {100 * report.ece_by_chance:.1f} on this many questions."
    )
    # Over ten bins, noise stays below one and a half times its mean about 19 times in 20.
    if report.ece > max(1.5 * report.ece_by_chance, report.ece_by_chance + _NOTABLE_GAP):
        return Takeaway("caution", "Do not read the confidence as a probability here", f"{detail} {remedy}")
    if report.ece_by_chance > 2 * _NOTABLE_GAP:
        return Takeaway("caution", "It takes more questions to check the calibration", detail)
    # A constant is well calibrated too, so this is no praise for a confidence that says nothing.
    if report.overall.scorers["final"].auroc.side_of(0.5) <= 0:
        return None
    return Takeaway("good", "The confidence can be read as a probability", detail)


def _baseline(report: Report) -> Takeaway | None:
    gain = report.overall.auroc_gain
    if gain is None or gain.low is None or report.uncalibrated or not _enough_rows(report):
        return None
    detail = (
        f"Against mean logprob, which any server gives for free, its AUROC differs by "
        f"{number(gain.value, signed=True)} (likely {number(gain.low, signed=True)} to "
        f"{number(gain.high, signed=True)})."
    )
    return {
        1: Takeaway("good", "It does better than token probabilities alone", detail),
        0: Takeaway("caution", "It shows no clear gain over token probabilities alone", detail),
        -1: Takeaway("bad", "It does worse than token probabilities alone", detail),
    }[gain.side_of(0)]


def _task_shortcut(report: Report) -> Takeaway | None:
    return _shortcut(report, "task", (task.figures for task in report.tasks.values() if task.figures))


def _set_shortcut(report: Report) -> Takeaway | None:
    return None if _task_shortcut(report) else _shortcut(report, "set", report.sets.values())


def _shortcut(report: Report, kind: str, groups: Iterable[Group]) -> Takeaway | None:
    within = [(group.n, group.scorers["final"].auroc.value) for group in groups]
    known = [(rows, auroc) for rows, auroc in within if auroc is not None]
    if not known or report.auroc is None or not _enough_rows(report):
        return None
    mean = sum(rows * auroc for rows, auroc in known) / sum(rows for rows, _ in known)
    if report.auroc - mean < 0.05:
        return None
    return Takeaway(
        "caution",
        f"Part of the signal only tells easy {kind}s from hard ones",
        f"Within a {kind}, AUROC averages {number(mean)}, against {number(report.auroc)} overall. If your "
        f"traffic is like one of the {kind}s, go by that {kind}'s figures.",
    )


def _failed(report: Report) -> Takeaway | None:
    if not report.failed:
        return None
    return Takeaway(
        "bad",
        f"This run is unfinished: {count(sum(report.failed.values()), 'question')} failed",
        f"Those with no verdict are left out of every figure. By reason: {listed(report.failed)}. "
        "The server's log has the cause. To try them again, repeat the command that asked them.",
    )


def _unanswered(report: Report) -> Takeaway | None:
    if not report.unanswered:
        return None
    return Takeaway(
        "caution",
        f"{count(sum(report.unanswered.values()), 'question')} went unanswered",
        "They are left out of every figure, since they do not fit the model's context or the engine refused them. "
        f"By reason: {listed(report.unanswered)}.",
    )


def _unscored(report: Report) -> Takeaway | None:
    if not report.unscored:
        return None
    return Takeaway(
        "caution",
        f"{count(sum(report.unscored.values()), 'answer')} could not be scored",
        f"Each stays in the figures with a confidence of 0. By reason: {listed(report.unscored)}.",
    )


def _ungraded(report: Report) -> Takeaway | None:
    if not report.ungraded:
        return None
    return Takeaway(
        "caution",
        f"{count(report.ungraded, 'answer')} could not be graded",
        'They are left out of every figure. In rows.jsonl they have "correct": null.',
    )


def _no_claim(report: Report) -> Takeaway | None:
    missed = sum(task.no_claim for name, task in report.tasks.items() if not is_chat(name))
    if not missed:
        return None
    return Takeaway(
        "caution",
        f"{count(missed, 'answer')} to a real question claimed nothing",
        'Such an answer has no confidence and is left out of every figure. In rows.jsonl its reason is "no_claim".',
    )


def _cut_off(report: Report) -> Takeaway | None:
    if not (rows := sum(task.cut_off for name, task in report.tasks.items() if not is_chat(name))):
        return None
    return Takeaway(
        "caution",
        f"{count(rows, 'answer')} hit the token limit",
        "Each is graded as far as it got. If the result comes late in a reply, raise `--max-tokens`.",
    )


def _echoes(report: Report) -> Takeaway | None:
    if not report.echoes:
        return None
    return Takeaway(
        "caution",
        f"The expected answer appears in {count(report.echoes, 'question')}",
        "There, a reply that only repeats the question can be graded right, so accuracy may be overstated.",
    )
