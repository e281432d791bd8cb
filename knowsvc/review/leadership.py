"""Leader election through the database, for a job that one replica does for all."""

import time

import sqlalchemy as sa

from knowsvc.review.database import insert
from knowsvc.review.tables import leaders

_SKEW_SECONDS = 3600


def try_lead(connection: sa.Connection, job: str, replica: str, seconds: float) -> bool:
    """Take or renew the lease on `job`, unless another replica holds it. Returns whether `replica` now leads."""
    now = time.time()
    lease = {"holder": replica, "expires": now + seconds}
    # A lease that ends so late was taken by a clock that had jumped ahead.
    free = (leaders.c.holder == replica) | ~leaders.c.expires.between(now, now + seconds + _SKEW_SECONDS)
    statement = insert(connection, leaders).values(name=job, **lease)
    statement = statement.on_conflict_do_update(index_elements=leaders.primary_key, set_=lease, where=free)
    return connection.scalar(statement.returning(leaders.c.name)) is not None
