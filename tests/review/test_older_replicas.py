"""A rolling upgrade. An older replica is played by its own statements, on a connection that names no version."""

import asyncio

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from knowsvc.review import database as storage
from knowsvc.review import items, listing
from knowsvc.review.records import Caller
from knowsvc.review.tables import conversations, reviews, verdicts
from tests.compatibility.visit import OFFERED
from tests.support import servers
from tests.support.chat import user
from tests.support.records import record
from tests.support.reviewing import act, feedback, get, queued
from tests.support.stored import restore

RESOLVE = """UPDATE reviews SET status = 'resolved', resolved = 1, answer = '"Paris"' WHERE id = :id"""
LABEL = "INSERT INTO labels SELECT completion_id, choice, false, 'review', 1 FROM reviews WHERE id = :id"
ERASE = "DELETE FROM verdicts WHERE completion_id IN (SELECT completion_id FROM reviews WHERE id = :id)"
ADMIN = Caller(sees_all=True)


@pytest.fixture
def older(database_url):
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))

    def run(*statements, **parameters):
        with engine.begin() as connection:
            if engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA foreign_keys=ON")
            for statement in statements:
                connection.execute(sa.text(statement) if isinstance(statement, str) else statement, parameters)

    yield run
    engine.dispose()


def test_the_version_that_connections_name_is_the_newest_migrations():
    folder = servers.ROOT / "knowsvc" / "review" / "migrations"
    assert ScriptDirectory(folder).get_current_head() == storage.VERSION


def test_an_older_replica_can_neither_decide_nor_erase_and_leaves_nothing_half_done(start, older):
    server = start()
    review_id = queued(server)
    for statements in ((LABEL, RESOLVE), (ERASE,), ("DELETE FROM reviews WHERE id = :id",)):
        with pytest.raises(sa.exc.DBAPIError, match=r"knowsvc"):
            older(*statements, id=review_id)
    assert (get(server, f"/v1/reviews/{review_id}")["status"], get(server, "/v1/labels")["data"]) == ("open", [])
    assert act(server, review_id, "resolve", correct=False, answer="Paris").json()["answer"] == "Paris"


def test_what_an_older_replica_adds_is_read(start, older):
    server, made = start(), record(0.1, "review")
    first_columns = ("id", "completion_id", "choice", "kind", "status", "created", "lane", "turn", "messages", "draft")
    row = made.review_row("rev_1")
    older(sa.insert(verdicts).values(made.verdict_row()), sa.insert(reviews).values({k: row[k] for k in first_columns}))
    assert feedback(server, made.completion_id, "admin-key", correct=True).status_code == 200
    item = act(server, "rev_1", "resolve", correct=False, answer="Paris").json()
    assert (item["messages"], item["answer"]) == (user("Why?"), "Paris")


def test_the_migration_finishes_what_an_older_replica_left_half_done(database, database_url, older, home):
    restore(OFFERED / "0.2.0", database, database_url, home)
    which = "(SELECT max(id) FROM reviews WHERE status = 'open' AND kind = '{}')"
    older(ERASE.replace(":id", which.format("audit")))
    older(*(each.replace(":id", which.format("review")) for each in (LABEL, RESOLVE)))

    def read(connection):
        needed = connection.scalars(sa.select(reviews.c.conversation_id)).all()
        assert set(connection.scalars(sa.select(conversations.c.id))) == set(needed)
        return listing.page(connection, ADMIN, listing.Filters(), "decided", 50, "")["data"][-1]["id"]

    item = asyncio.run(database.read(lambda connection: items.get(connection, read(connection), ADMIN)))
    assert (item["correct"], item["answer"], item["resolved_at"]) == (False, "Paris", 1)
