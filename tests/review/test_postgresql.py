"""What only PostgreSQL can get wrong: the order of two transactions' locks, and its plans."""

import asyncio
import threading

import psycopg
import pytest
import sqlalchemy as sa

from knowsvc.review import decisions, erasing, labels, queue, recorder, twins
from knowsvc.review.database import VERSION
from knowsvc.review.decisions import Decision
from knowsvc.review.records import Caller
from knowsvc.review.tables import conversations, reviews, verdicts
from tests.compatibility.visit import OFFERED
from tests.support import servers
from tests.support.records import record

ADMIN = Caller(sees_all=True, is_admin=True)
BLOCKED = "SELECT count(*) FROM pg_locks WHERE NOT granted"


@pytest.fixture
def database_url(postgres, monkeypatch):
    url = postgres.new_database()
    monkeypatch.setenv("KNOWSVC_DATABASE_URL", url)
    return url


@pytest.mark.parametrize("erased", ["review", "completion"])
@pytest.mark.parametrize("first", ["decision", "feedback"])
async def test_an_erasure_waits_for_a_label_that_is_being_written(database, first, erased):
    made, is_held = record(0.1, "review"), threading.Event()
    review_id = await database.write(queue.add, made, None, 9)

    def label(connection):
        twins.locked(connection, review_id, ADMIN)
        is_held.set()
        servers.wait_until(lambda: connection.scalar(sa.text(BLOCKED)))
        if first == "decision":
            decisions.resolve(connection, review_id, ADMIN, Decision(True))
        else:
            labels.feedback(connection, made.completion_id, 0, True, None, ADMIN)

    async def erase():
        await asyncio.to_thread(is_held.wait)
        await database.write(getattr(erasing, erased), review_id if erased == "review" else made.completion_id, ADMIN)

    await asyncio.gather(database.write(label), erase())
    for table in (verdicts, reviews, conversations):
        assert await database.read(sa.Connection.scalar, sa.select(sa.func.count()).select_from(table)) == 0


async def test_the_migration_waits_for_an_older_replica_that_is_queueing(database, database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute((OFFERED / "0.2.0/postgresql.sql").read_text(encoding="utf-8"))
    with psycopg.connect(database_url) as older:
        older.execute("SELECT count(*) FROM reviews")
        migration = asyncio.create_task(database.check(long=True))
        await asyncio.to_thread(servers.wait_until, lambda: older.execute(BLOCKED).fetchone()[0])
        older.execute("LOCK TABLE verdicts IN ROW EXCLUSIVE MODE NOWAIT")  # An insert takes this lock.
    await migration
    assert await database.read(sa.Connection.scalar, sa.text("SELECT * FROM knowsvc_version")) == VERSION


async def test_erasing_a_completion_reads_only_its_own_verdicts(database):
    made = record(0.1, "review")
    await database.write(queue.add, made, None, 9)
    await database.write(recorder.write, [record() for _ in range(2000)], 9)
    read = sa.text("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'verdicts'")

    def rows_read(connection):
        connection.execute(sa.text("ANALYZE"))
        before = connection.scalar(read)
        erasing.completion(connection, made.completion_id, ADMIN)
        return connection.scalar(read) - before

    assert 0 < await database.write(rows_read) < 100
