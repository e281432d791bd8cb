"""Which profiles have items in the database."""

from collections.abc import Iterable

import sqlalchemy as sa

from knowsvc.common.profiles import demo_of
from knowsvc.review.tables import reviews


def names(connection: sa.Connection) -> list[str]:
    """It takes one look into an index for each name, where DISTINCT would read every item's."""
    found, last = [], ""
    while last := connection.scalar(sa.select(sa.func.min(reviews.c.profile)).where(reviews.c.profile > last)) or "":
        found.append(last)
    return found


def demos(connection: sa.Connection, profiles: Iterable[str]) -> list[str]:
    """The demos of these profiles that ran. A server on which none did shows none."""
    stored = names(connection)
    return [demo for demo in map(demo_of, profiles) if demo in stored]
