"""Large items, many long polls, and a database or a webhook's address that hangs."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from knowsvc.errors import NotFoundError, RequestError, UnavailableError
from knowsvc.review import decisions, erasing, labels, listing, long_polls, paging, queue, recorder, retention
from knowsvc.review.database import Database
from knowsvc.review.decisions import Decision
from knowsvc.review.journal import Journal
from knowsvc.review.records import Caller, StoredText
from knowsvc.review.tables import conversations, reviews, verdicts
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import user
from tests.support.records import record
from tests.support.reviewing import act, ask, feedback, get, queued
from tests.support.scripted import ScriptedEngine

ADMIN = Caller(sees_all=True, is_admin=True)
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 100_000}}


class ManyChoices(ScriptedEngine):
    async def complete(self, request):
        reply = await super().complete(request)
        return reply | {"choices": [reply["choices"][0] | {"index": at} for at in range(request.get("n", 1))]}


@pytest.fixture
def engine():
    return ManyChoices()


async def count(database, table):
    return await database.read(lambda connection: connection.scalar(sa.select(sa.func.count()).select_from(table)))


async def test_the_choices_of_a_request_store_its_text_once_and_erase_it_with_the_last(database, start):
    server, documents = start(audit_rate=1), [{"text": "B " * 50_000}]
    sent = ask(server, user([IMAGE]), n=8, documents=documents).json()
    audited = ask(server, user([IMAGE]), abstention=False, n=8).json()
    listed = get(server, "/v1/reviews")["data"]
    assert [item["messages"] for item in listed] == [user([IMAGE])] * 16
    assert [item["documents"] for item in listed] == [documents] * 8 + [None] * 8

    stored = await database.read(
        lambda connection: [connection.execute(each.select()).all() for each in (reviews, conversations)]
    )
    assert 300_000 < len(repr([list(map(tuple, rows)) for rows in stored])) < 330_000

    server.http("DELETE", f"/v1/reviews/{listed[0]['id']}").raise_for_status()
    assert get(server, f"/v1/reviews/{listed[1]['id']}")["messages"] == user([IMAGE])
    server.http("DELETE", f"/v1/verdicts/{sent['id']}").raise_for_status()
    assert await count(database, conversations) == 1 and get(server, f"/v1/verdicts/{audited['id']}", "app-key")
    for item in listed[8:]:
        act(server, item["id"], "resolve", correct=False)
    await database.write(retention.erase_items, 2e10)
    assert await count(database, conversations) == 0


async def test_pages_are_bounded_in_bytes_and_leave_nothing_out(database, monkeypatch):
    monkeypatch.setattr(paging, "_PAGE_BYTES", 25_000)
    for length, answer in [(10_000, 1), (10_000, 1), (10_000, 1), (40_000, 1), (10, 10_000), (10, 10_000)]:
        review_id = await database.write(
            queue.add, record(0.1, "review", text=StoredText(user("x" * length), "y")), None, 9
        )
        await database.write(decisions.resolve, review_id, ADMIN, Decision(False, "z" * answer))

    async def pages(*query):
        found = [await database.read(*query, 50, "")]
        while found[-1]["has_more"]:
            found.append(await database.read(*query, 50, found[-1].get("next") or found[-1]["data"][-1]["id"]))
        return [len(page["data"]) for page in found]

    assert await pages(listing.page, ADMIN, listing.Filters(), "oldest") == [2, 1, 1, 1, 1]
    assert await pages(listing.page, ADMIN, listing.Filters(), "decided") == [1, 1, 1, 2, 1]
    of_labels = await pages(labels.page, ADMIN, None)
    assert sum(of_labels) == 6 and max(of_labels) <= 2


async def test_audits_that_wait_for_the_database_are_bounded_in_bytes_and_their_verdicts_are_kept(monkeypatch, home):
    monkeypatch.setattr(recorder, "_MAX_WAITING_BYTES", 25_000)
    with closing(Database(Settings())) as database:
        waiting = recorder.Recorder(database, Journal(home), 99)
        for rounds in (1, 2):
            for key in "aaabcd":
                text = StoredText(user("x" * 10_000), "y", conversation_id=f"{key}{rounds}")
                waiting.add(record(0.9, "audit", text=text))
            await waiting.flush()
            assert [await count(database, table) for table in (verdicts, reviews)] == [6 * rounds, 4 * rounds]


def test_what_is_stored_with_each_item_has_a_limit(start, monkeypatch):
    monkeypatch.setattr(decisions, "_MAX_DECISIONS_MIB", 0.01)
    server = start()
    for name, value in (("user", "x" * 70_000), ("metadata", {"note": "x" * 70_000})):
        escalation = {"messages": user("Why?"), "draft": "So.", name: value}
        for refused in (ask(server, **{name: value}), server.http("POST", "/v1/reviews", json=escalation)):
            assert (refused.status_code, refused.json()["error"]["param"]) == (400, name)
    act(server, review_id := queued(server), "resolve", correct=False)
    amended = [act(server, review_id, "amend", correct=False, answer=letter * 6000) for letter in "ab"]
    assert [each.status_code for each in amended] == [200, 413]


async def test_idle_long_polls_share_one_query_and_hear_of_what_another_replica_does(database, monkeypatch):
    monkeypatch.setattr(long_polls, "_MAX_WAITING", 30)
    ids = [await database.write(queue.add, record(0.1, "review"), None, 99) for _ in range(3)]
    polls, read, done = long_polls.LongPolls(database), database.read, []

    async def counted(*query):
        result = await read(*query)
        done.append(query)
        return result

    monkeypatch.setattr(database, "read", counted)
    waiting = [
        asyncio.gather(*(polls.wait_for(each, ADMIN, 60) for _ in range(10)), return_exceptions=True) for each in ids
    ]
    await asyncio.to_thread(servers.wait_until, lambda: len(done) == 30)
    with pytest.raises(RequestError, match="30 long polls"):
        await polls.wait_for(ids[0], ADMIN, 60)
    await polls.look_for_changes()
    await asyncio.sleep(0.05)
    assert len(done) == 31

    await database.write(decisions.resolve, ids[0], ADMIN, Decision(False, "Paris"))
    await database.write(erasing.review, ids[1], ADMIN)
    await polls.look_for_changes()
    async with asyncio.timeout(20):
        assert {item["answer"] for item in await waiting[0]} == {"Paris"}
        assert set(map(type, await waiting[1])) == {NotFoundError}
        assert not waiting[2].done()
        polls.stop()
        assert {item["status"] for item in await waiting[2]} == {"open"}


def test_while_postgresql_hangs_flag_and_abstain_go_on_and_the_rest_ends_in_time(postgres, start):
    server = start(database_url=postgres.new_database(), database_timeout_seconds=1.5, max_in_flight=2)
    before = queued(server)

    def once_answered():
        """Until the model has answered it, a request holds one of the two places in flight."""
        while (reply := ask(server)).status_code == 429:
            pass
        return reply

    with ThreadPoolExecutor() as pool, postgres.hung():
        stuck = [pool.submit(once_answered) for _ in range(3)]
        # Two take as many places as there are, and the third is refused at once.
        assert "2 requests already wait" in next(as_completed(stuck)).result().text
        answered = [ask(server, abstention={"mode": mode}).raise_for_status().json() for mode in ("flag", "abstain")]
        stuck += [pool.submit(feedback, server, answered[0]["id"], correct=True) for _ in range(2)]
        assert {each.result(timeout=8).json()["error"]["code"] for each in stuck} == {"database_unavailable"}

    assert [item["id"] for item in get(server, "/v1/reviews")["data"]] == [before]
    assert all(get(server, f"/v1/verdicts/{reply['id']}")["data"] for reply in answered)


async def test_a_transaction_that_ran_out_of_time_frees_its_thread_and_never_commits(postgres):
    url = postgres.new_database()
    with closing(Database(Settings(database_url=url))) as patient:
        await patient.check()
    with closing(Database(Settings(database_url=url, database_timeout_seconds=0.3))) as database:
        await database.check(long=True)
        with psycopg.connect(url) as other:
            other.execute("LOCK TABLE reviews")
            with pytest.raises(UnavailableError):
                await database.write(queue.add, record(0.1, "review"), None, 9)
        await database.check(long=True)
        with postgres.hung():
            with pytest.raises(UnavailableError):
                await database.write(queue.add, record(0.1, "review"), None, 9)
            await asyncio.to_thread(servers.wait_until, lambda: not database._engine.pool.checkedout(), 5)
        assert await database.scan(queue.unresolved, "default", "review") == 0


def test_an_address_that_hangs_holds_up_no_other(start, application):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = f"http://127.0.0.1:{silent.getsockname()[1]},{application.settings['webhook_urls']}"
        server = start(**application.settings | {"webhook_urls": urls})
        act(server, queued(server), "resolve", correct=False)
        silent.settimeout(20)
        with silent.accept()[0]:
            act(server, queued(server), "resolve", correct=False)
            servers.wait_until(lambda: len(application.received) == 2, seconds=8)
