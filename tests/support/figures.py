"""A tally's figures as functions of plain arrays."""

from knowsvc.stats.metrics import defined
from knowsvc.stats.tally import FlagTally, Ranking


def _figure(tally, name):
    def figure(correct, values):
        return defined(getattr(tally(correct, values), name)())

    figure.__name__ = name
    return figure


ece, brier, aurc = (_figure(lambda *rows: Ranking(*rows).tally(), name) for name in ("ece", "brier", "aurc"))
alignment, yes_ratio, yes_failure, no_failure = (
    _figure(FlagTally.of, name) for name in ("alignment", "yes_ratio", "yes_failure", "no_failure")
)
