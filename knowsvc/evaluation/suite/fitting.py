"""From the suite's rows to a general calibration."""

from collections.abc import Sequence

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.start import Start
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation import fitting
from knowsvc.evaluation.calibrating import rejudge
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite import kinds
from knowsvc.protocol import TaskName
from knowsvc.signals.meta import MetaPass

# On these tasks a fit on the suite was measured to carry over to real questions. See docs/results.md.
CARRIES_OVER: set[TaskName] = {"recall", "grounded"}


def fit_suite(rows: Sequence[Row], model: ModelIdentity, start: Start | None = None) -> tuple[Calibration, list[Row]]:
    """The calibration, and the rows as it judges them, each by a probe that never saw its family."""
    # A fit keeps the rows of one question in one fold, so here the family stands for the question.
    by_family = [row.model_copy(update={"question": row.set}) for row in rows]
    calibration, probed = fitting.fit(by_family, model, "shipped", start=start or Start())
    heads = {
        name: head.model_copy(update={"calibrates": _carries_over(head)}) for name, head in calibration.heads.items()
    }
    probes = calibration.probes | kinds.fit_probes(rows)
    calibration = calibration.model_copy(update={"heads": heads, "probes": probes, "from_suite": True})
    unseen = (
        row.model_copy(update={"signals": each.signals, "states": None, "further_claims": []})
        for row, each in zip(rows, probed, strict=True)
    )
    return calibration, rejudge(list(unseen), calibration)


def _carries_over(head: Head) -> bool:
    """A head that decides early reads only the meta pass, whose level follows the subject."""
    return bool(head.tasks) and CARRIES_OVER.issuperset(head.tasks or ()) and head.sources != (MetaPass.name,)
