"""A page of items or labels is bounded in bytes as well as in rows."""

from collections.abc import Sequence
from itertools import accumulate

import sqlalchemy as sa

from knowsvc.review.tables import reviews

_PAGE_BYTES = 8 * 2**20
# An item's text as it was queued, and what has been added since. A label may have no item.
SIZE = sum(
    (sa.func.coalesce(sa.func.length(sa.cast(column, sa.Text)), 0) for column in reviews.c["answer", "decisions"]),
    start=sa.func.coalesce(reviews.c.size, 0),
).label("size")


def fitting(sizes: Sequence[int]) -> int:
    """How many rows of these sizes make a page. It has at least one, however large."""
    return max(1, sum(total <= _PAGE_BYTES for total in accumulate(sizes)))
