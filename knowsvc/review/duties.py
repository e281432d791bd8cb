"""Work that one replica at a time does for all."""

import time

import sqlalchemy as sa

from knowsvc.review.database import insert
from knowsvc.review.tables import duties


def take(connection: sa.Connection, duty: str, holder: str, seconds: float) -> bool:
    now = time.time()
    ours = {"holder": holder, "expires": now + seconds}
    free = (duties.c.holder == holder) | (duties.c.expires < now)
    taking = insert(connection, duties).values(name=duty, **ours)
    taken = taking.on_conflict_do_update(index_elements=duties.primary_key, set_=ours, where=free)
    return connection.scalar(taken.returning(duties.c.name)) is not None
