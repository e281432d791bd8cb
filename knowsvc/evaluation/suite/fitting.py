"""From the suite's rows to a general calibration."""

from collections.abc import Sequence

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.start import Start
from knowsvc.claims import traits
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.calibrating.rejudging import Rejudge
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import TaskName

# On these tasks a fit on the suite was measured to carry over to real questions. See docs/results.md.
CARRIES_OVER: set[TaskName] = {"recall", "grounded"}


def fit_suite(rows: Sequence[Row], model: ModelIdentity, start: Start | None = None) -> tuple[Calibration, list[Row]]:
    """The calibration, and the rows as it judges them, each by a probe that never saw its family."""
    # A fit keeps the rows of one question in one fold, so here the family stands for the question.
    by_family = [row.model_copy(update={"question": row.set}) for row in rows]
    calibration, probed = fitting.fit(by_family, model, "shipped", start=start or Start())
    heads = {}
    for name, head in calibration.heads.items():
        heads[name] = head.model_copy(update={"calibrates": _carries_over(head), "covers": traits.general(head.covers)})
    calibration = calibration.model_copy(update={"heads": heads, "from_suite": True})
    again = Rejudge(calibration)
    unseen = (row.model_copy(update={"claims": each.claims}) for row, each in zip(rows, probed, strict=True))
    return calibration, list(map(again.row, unseen))


def _carries_over(head: Head) -> bool:
    """A head that decides early reads only the meta pass, whose level follows the subject."""
    return CARRIES_OVER.issuperset(head.tasks or ()) and not head.decides_early
