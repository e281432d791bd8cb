"""From the suite's rows to a general calibration."""

from collections.abc import Sequence

from knowsvc.calibration.heads import Calibration, Head, Term, best_head
from knowsvc.calibration.start import Start
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation import fitting
from knowsvc.evaluation.calibrating import rejudge
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import TaskName
from knowsvc.signals.meta import MetaPass

# On these tasks a fit on the suite was measured to carry over to real questions. See docs/results.md.
CARRIES_OVER: set[TaskName] = {"recall", "grounded"}


def fit_suite(rows: Sequence[Row], model: ModelIdentity, start: Start | None = None) -> tuple[Calibration, list[Row]]:
    """The calibration, and the rows as it judges them, each by a probe that never saw its family."""
    # A fit keeps the rows of one question in one fold, so here the family stands for the question.
    by_family = [row.model_copy(update={"question": row.set}) for row in rows]
    start = start or Start()
    calibration, probed = fitting.fit(by_family, model, "shipped", start=start)
    heads = {
        name: _tempered(head, start.prior).model_copy(update={"calibrates": _carries_over(head)})
        for name, head in calibration.heads.items()
    }
    calibration = calibration.model_copy(update={"heads": heads, "from_suite": True})
    unseen = (
        row.model_copy(update={"signals": each.signals, "states": None, "further_claims": []})
        for row, each in zip(rows, probed, strict=True)
    )
    return calibration, rejudge(list(unseen), calibration)


def _tempered(head: Head, prior: Sequence[Head]) -> Head:
    """A head for passages, averaged with the prior's. The suite's are tidier than real ones, and make it too sure."""
    if head.tasks != ("grounded",) or not (general := best_head(prior, "grounded", head.sources)):
        return head
    terms = {}
    for name in head.terms | general.terms:
        both = [each.terms[name] for each in (head, general) if name in each.terms]
        low, high = min(term.low for term in both), max(term.high for term in both)
        terms[name] = Term(weight=sum(term.weight for term in both) / 2, low=low, high=high)
    return head.model_copy(update={"bias": (head.bias + general.bias) / 2, "terms": terms})


def _carries_over(head: Head) -> bool:
    """A head that decides early reads only the meta pass, whose level follows the subject."""
    return bool(head.tasks) and CARRIES_OVER.issuperset(head.tasks or ()) and head.sources != (MetaPass.name,)
