"""What is erased when its time is up, and what a wrong clock does."""

import asyncio
import logging
import time

import pytest
import sqlalchemy as sa

from knowsvc.review import decisions, leadership, queue, recorder, retention
from knowsvc.review.decisions import Decision
from knowsvc.review.records import Caller
from knowsvc.review.retention import DAY, Retention
from knowsvc.review.tables import metadata
from tests.support import servers
from tests.support.chat import user
from tests.support.records import record
from tests.support.reviewing import act, ask, claim, get, queued

ADMIN = Caller(sees_all=True, is_admin=True)


class Clocks:
    """The machine's clock, which can jump, and the time that really passes."""

    def __init__(self, monkeypatch):
        self.jumped = self.passed = 0
        wall, steady = time.time, time.monotonic
        monkeypatch.setattr(time, "time", lambda: wall() + self.jumped + self.passed)
        monkeypatch.setattr(retention, "time", self)
        self.time, self.monotonic = time.time, lambda: steady() + self.passed


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


async def stored(database):
    tables = metadata.tables.values()
    return str(await database.read(lambda connection: [connection.execute(sa.select(t)).all() for t in tables]))


async def item(database, question, *, decided):
    review_id = await database.write(queue.add, record(0.1, "review", question=question), None, 9)
    if decided:
        await database.write(decisions.resolve, review_id, ADMIN, Decision(False, f"{question} answer"))
    return review_id


async def test_the_days_run_from_the_last_decision_and_an_open_item_stays(database, clocks, caplog):
    caplog.set_level(logging.INFO)
    job = Retention(database, 30)
    await item(database, "Early", decided=True)
    await item(database, "Unseen", decided=False)
    late, amended = await item(database, "Late", decided=False), await item(database, "Amended", decided=True)
    await database.write(recorder.write, [record(0.2, "audit", question="Audit"), record(0.33)], 9)
    clocks.passed = 29 * DAY
    await database.write(decisions.resolve, late, ADMIN, Decision(True))
    await database.write(decisions.amend, amended, ADMIN, Decision(True))
    clocks.passed = 31 * DAY
    await job.apply()

    left = await stored(database)
    assert [word for word in ("Early", "Unseen", "Late", "Amended", "Audit", "0.33,") if word not in left] == [
        "Early",
        "0.33,",
    ]
    assert left.count("'review', 1") >= 3  # The erased item's label stays.
    assert "1 decided items with their text, and 1 unlabelled verdicts" in caplog.text


async def test_an_old_verdict_stays_for_as_long_as_its_escalation(database, start):
    server = start()
    completion_id = ask(server, abstention=False).json()["id"]
    body = {"messages": user("Why?"), "draft": "", "completion_id": completion_id}
    review_id = server.http("POST", "/v1/reviews", "app-key", json=body).json()["id"]
    assert await database.write(retention.erase_verdicts, time.time() + DAY) == 0
    assert get(server, f"/v1/reviews/{review_id}")["status"] == "open"


def test_a_start_with_the_clock_a_year_ahead_erases_nothing(database_url, start, clocks, caplog):
    server = start()
    decided, waiting = queued(server), queued(server)
    act(server, decided, "resolve", correct=False)
    clocks.jumped = 365 * DAY
    late = start()
    servers.wait_until(lambda: "365 days past" in caplog.text, seconds=10)
    assert [each["id"] for each in get(late, "/v1/reviews")["data"]] == [decided, waiting]


async def test_a_clock_that_stays_ahead_is_believed_after_a_day_of_running_however_many_replicas_run(database, clocks):
    await item(database, "Old", decided=True)
    clocks.jumped = 100 * DAY
    for _ in range(2):  # The servers restart midway.
        replicas = [Retention(database, 90) for _ in range(3)]
        for _ in range(11):
            clocks.passed += 3600
            await asyncio.gather(*(each.apply() for each in replicas))
    assert "Old" in await stored(database)
    clocks.passed += 3 * 3600
    await replicas[0].apply()
    assert "Old" not in await stored(database)


async def test_a_clock_that_is_put_right_is_never_believed_for_the_time_that_it_was_wrong(database, clocks):
    await item(database, "Old", decided=True)
    job = Retention(database, 90)
    for jumped in (365 * DAY, 0) * 3:
        clocks.jumped = jumped
        await job.apply()
        clocks.passed += 20 * 3600
        await job.apply()
    assert "Old" in await stored(database)


def test_what_a_wrong_clock_leased_or_put_off_is_free_once_it_is_right(database, start, clocks, application):
    application.statuses = [500]
    server = start(**application.settings)
    decided, held = queued(server), queued(server)
    clocks.jumped = 365 * DAY
    act(server, decided, "resolve", correct=False)
    assert claim(server)["id"] == held
    assert asyncio.run(database.write(leadership.try_lead, "job", "wrong", 60))
    servers.wait_until(lambda: application.received)

    clocks.jumped = 0
    assert claim(server)["id"] == held
    assert asyncio.run(database.write(leadership.try_lead, "job", "right", 60))
    servers.wait_until(lambda: len(application.received) == 2, seconds=10)
