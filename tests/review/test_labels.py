"""Audits, feedback, and what is kept of them, on each database."""

import asyncio
import time

import pytest
import sqlalchemy as sa

from knowsvc.review import decisions, queue, recorder
from knowsvc.review.records import Caller
from knowsvc.review.service import DAY, ReviewService
from knowsvc.review.tables import metadata
from knowsvc.settings import Settings
from tests.support.records import record
from tests.support.reviewing import UNSURE, act, ask, claim, feedback, get, queued

pytestmark = pytest.mark.usefixtures("database_url")

FLAG = {"mode": "flag"}


def dump(connection):
    return {
        name: connection.execute(sa.select(table)).all() for name, table in metadata.tables.items() if name != "duties"
    }


def stored(database):
    return asyncio.run(database.read(dump))


def test_feedback_finds_a_fresh_verdict_replaces_itself_and_yields_to_a_person(start, database_url):
    server = start()
    other = start() if database_url.startswith("postgresql") else server
    plain, reviewed = ask(server, abstention=FLAG).json(), ask(server).json()
    for correct in (True, True, False):
        assert feedback(other, plain["id"], correct=correct).json()["correct"] is correct
    assert feedback(server, plain["id"], correct=True, choice=1).status_code == 400
    assert feedback(server, plain["id"], "other-app-key", correct=True).status_code == 404

    feedback(server, reviewed["id"], correct=True, answer="Lyon")
    assert get(server, f"/v1/reviews/{claim(server)['id']}", "app-key")["answer"] is None
    act(server, reviewed["choices"][0]["knowledge"]["review_id"], "resolve", correct=False)
    assert feedback(server, reviewed["id"], correct=True, answer="Nice").json()["source"] == "review"
    labels = get(server, "/v1/labels")["data"]
    assert sorted((label["source"], label["correct"], label["answer"]) for label in labels) == [
        ("feedback", False, None),
        ("review", False, None),
    ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "abstention",
    [
        FLAG,
        {"mode": "abstain", "min_confidence": 1},
        {"mode": "abstain", "min_confidence": 1, "decide": "early"},
        UNSURE,
    ],
    ids=["flag", "abstain", "early", "review"],
)
def test_an_audit_has_the_draft_whatever_the_policy_did_and_hides_the_confidence(start, abstention, stream):
    server = start(audit_rate=1)
    draft = ask(server, abstention={"mode": "off"}).json()["choices"][0]["message"]["content"].strip()
    ask(server, abstention=abstention, stream=stream).raise_for_status()
    (listed,) = get(server, "/v1/reviews")["data"]

    assert (listed["draft"], listed["knowledge"], claim(server)["knowledge"]) == (draft, None, None)
    path = f"/v1/verdicts/{listed['completion_id']}"
    assert [server.http("GET", path, key).status_code for key in ("reviewer-key", "app-key")] == [403, 200]
    feedback(server, listed["completion_id"], correct=False)
    assert get(server, "/v1/labels")["data"] == []
    assert act(server, listed["id"], "resolve", correct=True).json()["knowledge"]["confidence"] is not None


def test_no_text_is_stored_unless_a_person_will_see_it(start, database):
    server = start(audit_rate=1)
    private = ask(server, "A secret?", FLAG | {"audit": False}).json()
    synthetic = ask(server, "A secret?", UNSURE | {"synthetic": True}).json()["choices"][0]["knowledge"]
    ask(server, "A secret?", {"mode": "off"}).raise_for_status()
    feedback(server, private["id"], correct=False, answer="Another secret").raise_for_status()

    assert (synthetic["action"], synthetic["review_id"], claim(server)) == ("abstained", None, None)
    assert len(stored(database)["verdicts"]) == 1
    assert not any(text in str(stored(database)) for text in ("secret", "app-key"))


def test_deleting_a_completion_leaves_nothing_of_it(application, start, database, home):
    application.statuses = [500] * 100
    server = start(**application.settings)
    _, reply = (ask(server, "What is Zebulon's diagnosis?", headers={"idempotency-key": "k"}).json() for _ in range(2))
    act(server, claim(server)["id"], "resolve", correct=False, answer="Zebulon is well")
    assert all(stored(database).values())

    server.http("DELETE", f"/v1/verdicts/{reply['id']}", "app-key").raise_for_status()
    assert not any(stored(database).values())
    files = list(home.glob("knowsvc.db*"))
    assert files or database.is_shared
    assert not any(b"Zebulon" in path.read_bytes() for path in files)


async def test_retention_erases_old_text_and_keeps_what_people_decided(database):
    old = {"created": time.time() - 31 * DAY}
    decided = await database.write(queue.add, record(0.1, "review", question="Old", **old), None, 9)
    await database.write(decisions.resolve, decided, Caller(), decisions.Decision(False, "Old answer"))
    records = [record(0.2, "audit", question="Old", **old), record(0.3, **old), record(0.4, "audit", question="New")]
    await database.write(recorder.write, records, 9)
    await ReviewService(Settings(retention_days=30)).apply_retention()

    left = await database.read(dump)
    assert sorted(row.knowledge["confidence"] for row in left["verdicts"]) == [0.1, 0.4]
    assert (len(left["labels"]), "Old" in str(left), "New" in str(left)) == (1, False, True)


async def test_a_batch_that_is_written_twice_queues_its_audit_once(database):
    records = [record(0.2, "audit"), record(0.3)]
    for _ in range(2):
        await database.write(recorder.write, records, 9)
    assert [len(rows) for name, rows in (await database.read(dump)).items() if name in ("verdicts", "reviews")] == [
        2,
        1,
    ]


async def test_a_record_that_cannot_be_stored_holds_up_no_other(database):
    batches = recorder.Recorder(database, max_open=9)
    infinite = record(0.2, "audit", question=[{"type": "text", "text": "Hi", "weight": 1e999}])
    for each in (infinite, record(0.3, owner=None), record(0.4)):
        batches.add(each)
    await batches.flush()
    assert sorted(row.knowledge["confidence"] for row in (await database.read(dump))["verdicts"]) == [0.2, 0.4]


def test_where_every_answer_goes_to_review_no_audit_is_needed(start):
    server = start(audit_rate=1e-9)
    act(server, queued(server), "resolve", correct=True)
    assert get(server, "/v1/calibration")["data"][0]["weighted"]["accuracy"]["value"] == 1
    ask(server, abstention=FLAG)
    assert get(server, "/v1/calibration")["data"][0]["weighted"] is None


def test_live_figures_are_weighted_only_where_audits_allow_it(start):
    audited, plain = start(audit_rate=1), start()
    act(plain, queued(plain), "resolve", correct=False)
    (before,) = get(plain, "/v1/calibration")["data"]
    assert (before["release"], before["weighted"], before["unweighted"]["accuracy"]["value"]) == ("base", None, 0)

    for _ in range(3):
        ask(audited, abstention=FLAG)
    act(audited, claim(audited)["id"], "resolve", correct=True)
    act(audited, queued(audited), "resolve", correct=False)
    (after,) = get(plain, "/v1/calibration")["data"]
    assert after["labels"] == {"total": 3, "review": 2, "audit": 1, "feedback": 0}
    assert (after["unresolved"], after["weighted"]["accuracy"]["value"]) == (2, pytest.approx(3 / 4))


def test_a_reply_that_claims_nothing_is_audited_and_its_label_is_counted_apart(start):
    server = start(audit_rate=1)
    reply = ask(server, abstention={"mode": "review", "task": "chat"}).json()
    assert reply["choices"][0]["knowledge"]["reason"] == "no_claim"
    item = claim(server)
    act(server, item["id"], "resolve", correct=False)
    (figures,) = server.http("GET", "/v1/calibration").json()["data"]
    assert (item["kind"], figures["no_claim"], figures["labels"]["total"]) == ("audit", {"labels": 1, "wrong": 1}, 0)
