"""Tell the operator what a fit has made."""

import math
from collections import Counter
from collections.abc import Sequence

from rich.table import Table

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.risk import RiskBound
from knowsvc.entrypoints.cli.console import out
from knowsvc.evaluation.calibrating.candidate import NewCalibration
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.report import compare
from knowsvc.evaluation.report.terminal import comparison_table
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import SAMPLES
from knowsvc.signals import SOURCES
from knowsvc.tasks import task_of

_USUAL_SOURCES = [source.name for source in SOURCES if source.name != "samples"]
_EXTRAS = {"reader": "the reader", "probe": "hidden states", "claim_check": "the check pass"}
_RISKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8)


def show_general(calibration: Calibration, rows: Sequence[Row]) -> None:
    table = Table("task", "answers", "right", "also reads", "calibrated", box=None)
    graded = Counter((row.task, row.correct) for row in rows if row.is_measured)
    for task in dict.fromkeys(task for task, _ in graded):
        answers = graded[task, True] + graded[task, False]
        head = calibration.head_for(task, _USUAL_SOURCES, structured=task_of(task).is_structured)
        extras = ", ".join(_extras(head)) if head else ""
        calibrated = str(head.calibrates).lower() if head else "false: too few were scored"
        table.add_row(task, str(answers), f"{graded[task, True] / answers:.0%}", extras, calibrated)
    out.print()
    out.print(table, soft_wrap=False)
    out.print(
        "\nThis is a general calibration, and certifies no risk. A hundred of your own questions will improve it.\n"
    )


def _extras(head: Head) -> list[str]:
    return [words for name, words in _EXTRAS.items() if name in head.sources]


def show_own(candidate: NewCalibration, active: str) -> None:
    held_out, calibration = candidate.held_out, candidate.calibration
    own = [head for head in calibration.heads.values() if head.origin is None]
    out.print(f"\nFitted on {len(candidate.fitted)} rows, and checked on {len(held_out)} others.")
    out.print(comparison_table(candidate.comparison, (active, "new")), soft_wrap=False)
    if any("samples" in head.sources for head in own):
        gain = compare(held_out, rejudge(held_out, calibration, samples=SAMPLES)).difference.scorers["final"].auroc
        if gain.value is not None and gain.low is not None:
            change = f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"
            out.print(f"`samples: 4` changes the AUROC by {change}, and generates five answers for each one.")
    for tasks, structured in dict.fromkeys((head.tasks, head.structured) for head in own):
        usual = calibration.head_for(tasks[0] if tasks else "recall", _USUAL_SOURCES, structured=structured)
        assert usual is not None
        extras = _extras(usual)
        reading = f", and reads {' and '.join(extras)}" if extras else ""
        out.print(
            f"\nThe fit for {', '.join(tasks or ['all free text'])} has {usual.rows} rows{reading}.", style="bold"
        )
        if usual.bound and usual.bound.rows:
            rows = sum(row.task in (tasks or [row.task]) for row in (*candidate.fitted, *held_out))
            out.print(_risk_table(usual.bound, rows_per_held_out=rows / usual.bound.rows), soft_wrap=False)
            out.print(f"Each bound holds with {1 - usual.bound.delta:.0%} confidence, for traffic like these rows.")
        elif usual.model_labelled:
            out.print("No risk is certified: these labels are a model's, and a bound would only hold against its view.")
        else:
            out.print("No risk is certified: no random audit is among the held-out rows.")
    if kept := {task for head in calibration.heads.values() if head.origin for task in head.tasks or ()}:
        out.print(f"\nFor {', '.join(sorted(kept))}, it keeps the fit of {active}.")
    out.print()


def _risk_table(bound: RiskBound, rows_per_held_out: float) -> Table:
    table = Table("max_risk", "certified", "threshold", "answered", "to certify it", box=None)
    for risk in _RISKS:
        if (threshold := bound.threshold(risk)) is not None:
            table.add_row(f"{risk:g}", "yes", f"{threshold:.3f}", f"{bound.coverage(threshold):.0%}", "")
        elif (needed := bound.labels_needed(risk)) is None:
            table.add_row(f"{risk:g}", "no", "", "", "out of reach on these rows")
        else:
            table.add_row(f"{risk:g}", "no", "", "", f"about {math.ceil(needed * rows_per_held_out):,} more labels")
    return table
