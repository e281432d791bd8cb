"""A general calibration, which shipped or came from the suite, holds for more questions than any one run has."""

from knowsvc.calibration.heads import Calibration, Head


def is_general(calibration: Calibration | None) -> bool:
    """Whether no head that reads an answer was fitted on the operator's own rows."""
    if calibration is None or calibration.needs_word_rules:
        return False
    origins = {head.origin or calibration.source for head in calibration.heads.values() if not head.decides_early}
    return origins == {"shipped"}


def with_early_heads(general: Calibration, fitted: Calibration) -> Calibration:
    """The general calibration, with those heads of the other that decide before the answer."""
    kept = {name: _marked(head, general) for name, head in general.heads.items()}
    early = {name: head for name, head in fitted.heads.items() if head.decides_early}
    return general.model_copy(update={"source": fitted.source, "from_suite": False, "heads": kept | early})


def _marked(head: Head, calibration: Calibration) -> Head:
    return head.model_copy(update={"origin": head.origin or calibration.source})
