"""From rows to a `Report`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from knowsvc.errors import DataError
from knowsvc.evaluation.report.exact import exact_share
from knowsvc.evaluation.report.fields import by_field
from knowsvc.evaluation.report.groups import YES_FROM, RowArrays, signal
from knowsvc.evaluation.report.schema import Figures, Group, IdkFigures, Report, TaskReport
from knowsvc.evaluation.report.thresholds import Served
from knowsvc.evaluation.rows import Row, by_reason, may_pass, only_graded
from knowsvc.protocol import TaskName
from knowsvc.stats import metrics
from knowsvc.stats.bootstrap import Estimate

NO_SET = "(no set)"
_THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_ERROR_TARGETS = (0.05, 0.1, 0.2)


def summarise(rows: Sequence[Row], about: dict[str, Any]) -> Report:
    """Every figure with its interval, overall and within each task and set. `about` holds the facts of the run."""
    if not rows:
        raise DataError("There are no rows to report on.")
    # Rows are saved in the order in which they finish, and that must not move the intervals.
    every = sorted(rows, key=lambda row: row.key)
    rows = [row for row in only_graded([row for row in every if not row.asks_no_claim]) if row.is_measured]
    overall = _group(rows)
    by_task = {task: [row for row in every if row.task == task] for task in get_args(TaskName)}
    tasks = {task: _task(part, overall) for task, part in by_task.items() if part}
    served = Served(every)
    final = overall.scorers["final"]
    report = Report(
        n=overall.n,
        accuracy=overall.accuracy.value,
        d_prime=final.d_prime.value,
        auroc=final.auroc.value,
        ece=final.ece.value,
        ece_by_chance=metrics.ece_by_chance(RowArrays(rows).scorers["final"].score) if rows else None,
        about=about,
        overall=overall,
        sets={name: overall if len(part) == len(rows) else _group(part) for name, part in _sets(rows)},
        thresholds=[served.cut(threshold) for threshold in _THRESHOLDS if rows],
        automation={target: served.most_lenient_cut(target) for target in _ERROR_TARGETS if rows},
        unscored=by_reason(row.reason for row in rows if row.confidence is None),
        uncalibrated=sum(row.confidence is not None and not row.calibrated for row in rows),
        echoes=sum(row.echo for row in rows),
        ungraded=sum(task.ungraded for task in tasks.values()),
        no_claim=sum(task.no_claim for task in tasks.values()),
        cut_off=sum(task.cut_off for task in tasks.values()),
        tasks=tasks,
        fields=by_field(rows),
    )
    return with_left_out(report, every)


def with_left_out(report: Report, asked: Sequence[Row]) -> Report:
    """The report, with counts of the rows in `asked` that went unanswered or failed."""
    unanswered = by_reason(row.reason for row in asked if row.is_unanswered)
    failed = by_reason(row.failure for row in asked if row.failure)
    return report.model_copy(update={"unanswered": unanswered, "failed": failed})


def _task(rows: Sequence[Row], overall: Group) -> TaskReport:
    measured = [row for row in rows if row.is_measured]
    figures = None
    if measured:
        figures = overall if len(measured) == overall.n else _group(measured)
    return TaskReport(
        rows=len(rows),
        cut_off=sum(row.cut_off for row in rows),
        ungraded=sum(row.is_ungraded and row.reason != "no_claim" for row in rows),
        no_claim=sum(row.reason == "no_claim" for row in rows),
        unanswered=sum(row.is_unanswered for row in rows),
        failed=sum(may_pass(row.reason) for row in rows),
        figures=figures,
    )


def _sets(rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    if not any(row.set for row in rows):
        return []
    parts = defaultdict(list)
    for row in rows:
        parts[row.set or NO_SET].append(row)
    return sorted(parts.items(), key=lambda item: (-len(item[1]), item[0]))


def _group(rows: Sequence[Row]) -> Group:
    if not rows:
        undefined = Estimate(value=None)
        return Group(
            n=0, accuracy=undefined, scorers={"final": Figures(**dict.fromkeys(Figures.model_fields, undefined))}
        )
    group = RowArrays(rows).summary()
    group.idk = _idk([row for row in rows if row.idk_correct is not None])
    return group


def _idk(rows: Sequence[Row]) -> IdkFigures | None:
    if not rows:
        return None
    correct = np.array([row.correct for row in rows])
    declined = np.array([row.idk_declined for row in rows])
    aligned = declined != correct
    events = {
        "accuracy": np.array([bool(row.idk_correct) for row in rows]),
        "declined": declined,
        "alignment": aligned,
        "all_alignment": aligned & ((signal(rows, "meta_yes") >= YES_FROM) == correct),
    }
    shares = {name: exact_share(hit) for name, hit in events.items()}
    return IdkFigures(n=len(rows), **shares)
