"""Paired differences between two runs on the same questions."""

from collections import Counter
from collections.abc import Sequence

from knowsvc.errors import DataError
from knowsvc.evaluation.report.groups import RowArrays
from knowsvc.evaluation.report.schema import Comparison
from knowsvc.evaluation.rows import Row
from knowsvc.stats.bootstrap import difference, estimate


def compare(a: Sequence[Row], b: Sequence[Row]) -> Comparison:
    """Pair the rows by `key`, and give b minus a. Rows that only one run has graded are counted, and left out."""
    rows_a, rows_b = _by_key(a), _by_key(b)
    shared = sorted(rows_a.keys() & rows_b.keys())
    if not shared:
        raise DataError("The two runs have no question in common. Run both on the same data, with the same options.")
    first, second = (RowArrays([rows[key] for key in shared]) for rows in (rows_a, rows_b))
    change = difference(first.statistic(), second.statistic())
    return Comparison(
        only_a=len(rows_a) - len(shared),
        only_b=len(rows_b) - len(shared),
        without_verdict=len({row.key for row in (*a, *b) if not row.has_verdict}),
        a=first.summary(),
        b=second.summary(),
        difference=first.group(estimate(change, len(shared))),
    )


def _by_key(rows: Sequence[Row]) -> dict[tuple[str, int], Row]:
    """A question that was asked twice pairs first with first, and second with second."""
    seen: Counter[str] = Counter()
    numbered = {}
    for row in rows:
        seen[row.key] += 1
        if row.is_measured:
            numbered[row.key, seen[row.key]] = row
    return numbered
