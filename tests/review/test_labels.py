"""Audits, feedback, and what is kept of them, on each database."""

import asyncio

import pytest
import sqlalchemy as sa

from knowsvc.review import recorder
from knowsvc.review.journal import Journal
from knowsvc.review.tables import metadata
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import user
from tests.support.formats import CHAT, RESPONSES, body_for
from tests.support.records import record
from tests.support.reviewing import UNSURE, act, ask, claim, feedback, get, queued
from tests.support.scripted import ScriptedEngine

pytestmark = pytest.mark.usefixtures("database_url")

FLAG = {"mode": "flag"}


def dump(connection):
    tables = (table for table in metadata.tables.values() if table.name not in ("duties", "clock"))
    return {table.name: connection.execute(sa.select(table)).all() for table in tables}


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


@pytest.mark.parametrize("path", [CHAT, RESPONSES])
def test_a_request_that_says_not_to_store_it_is_never_audited(start, database, path):
    server = start(audit_rate=1)
    for question, store in (("A secret?", False), ("In the open?", True)):
        server.http("POST", path, json=body_for(path, question, store=store)).raise_for_status()
    assert [item["messages"][0]["content"] for item in get(server, "/v1/reviews")["data"]] == ["In the open?"]
    assert "secret" not in str(stored(database))


def test_another_models_audits_stay_out_of_the_served_models_figures():
    with servers.serving_here(ScriptedEngine(), Settings(audit_rate=1)) as server:
        for model in ("org/scripted", "other\0model", "other\0model"):
            ask(server, abstention=FLAG, model=model).raise_for_status()
            act(server, claim(server)["id"], "resolve", correct=True)
        found = {each["release"]: each["labels"]["audit"] for each in get(server, "/v1/calibration")["data"]}
    assert found == {"base": 1, "model 'other\\x00model'": 2}


def test_a_duplicate_goes_alone_and_erasing_the_completion_says_what_it_took(start):
    server = start(audit_rate=1)
    completion_id = ask(server, abstention=FLAG | {"audit": False}).json()["id"]
    body = {"messages": user("Why?"), "draft": "So.", "completion_id": completion_id}
    first, second, third, fourth = (
        server.http("POST", "/v1/reviews", "app-key", json=body).json()["id"] for _ in "1234"
    )

    def after_deleting(review_id):
        deleted = server.http("DELETE", f"/v1/reviews/{review_id}").json()
        assert first in [item["id"] for item in get(server, "/v1/reviews")["data"]]
        assert deleted["deleted_verdict"] is False
        return [(label["correct"], label["answer"]) for label in get(server, "/v1/labels")["data"]]

    act(server, first, "resolve", correct=False, answer="First")
    assert after_deleting(second) == [(False, "First")]
    act(server, third, "resolve", correct=True)
    assert after_deleting(third) == [(False, "First")]
    erased = server.http("DELETE", f"/v1/verdicts/{completion_id}", "app-key").json()
    assert (erased["deleted_reviews"], get(server, "/v1/reviews")["data"]) == ([first, fourth], [])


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


async def test_a_batch_that_is_written_twice_queues_its_audit_once(database):
    records = [record(0.2, "audit"), record(0.3)]
    for _ in range(2):
        await database.write(recorder.write, records, 9)
    assert [len(rows) for name, rows in (await database.read(dump)).items() if name in ("verdicts", "reviews")] == [
        2,
        1,
    ]


async def test_a_record_that_cannot_be_stored_holds_up_no_other(database, home):
    batches = recorder.Recorder(database, Journal(home), max_open=9)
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
