"""Failures that may pass, such as an upstream's in a meta pass. A run that has any is not finished."""

from collections.abc import Sequence

from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.rows import Row, by_reason, listed


class FailedRowsError(KnowsvcError):
    """Some questions failed, and the same run asks them again."""


def failures(rows: Sequence[Row]) -> str | None:
    """How many of the rows failed and why, if any did."""
    counts = by_reason(row.failure for row in rows if row.failure)
    if not counts:
        return None
    return f"{sum(counts.values()):,} of {len(rows):,} questions failed ({listed(counts)})"
