"""The database's versions, and what happens when it or the server dies."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from knowsvc.errors import KnowsvcError
from knowsvc.review.database import Database
from knowsvc.review.tables import metadata
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.reviewing import ask, feedback, get, queued


async def test_replicas_that_start_together_migrate_to_the_tables_that_the_code_uses(database_url):
    replicas = [Database(Settings()) for _ in range(4)]
    await asyncio.gather(*(replica.check() for replica in replicas))

    def differences(connection):
        return compare_metadata(
            MigrationContext.configure(connection, opts={"version_table": "knowsvc_version"}), metadata
        )

    assert await replicas[0].read(differences) == []


def test_a_database_from_a_newer_release_is_refused_untouched(database_url, start, home):
    home.mkdir(exist_ok=True)
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE knowsvc_version (version_num VARCHAR(32))")
        connection.exec_driver_sql("INSERT INTO knowsvc_version VALUES ('9999')")
    before = {path.name: path.read_bytes() for path in home.iterdir()}

    with pytest.raises(KnowsvcError, match=r"version 9999.*upgrade knowsvc"):
        start()
    assert sa.inspect(engine).get_table_names() == ["knowsvc_version"]
    assert {path.name: path.read_bytes() for path in home.iterdir()} == before


def test_after_a_kill_under_load_every_item_is_there_and_every_reply_takes_feedback(database_url, tiny, home, start):
    acknowledged, delivered = [], []
    env = servers.KEYS | servers.NO_ENCODER | {"KNOWSVC_DATABASE_URL": database_url}
    with servers.serving("local", tiny, home, env=env) as server, ThreadPoolExecutor(8) as pool:

        def load():
            with suppress(httpx.TransportError):
                for number in itertools.count():
                    acknowledged.append(queued(server, f"Question {number}?"))
                    delivered.append(ask(server, abstention=False).raise_for_status().json()["id"])

        callers = [pool.submit(load) for _ in range(8)]
        try:
            servers.wait_until(lambda: len(delivered) >= 60, seconds=120)
        finally:
            server.process.kill()
    assert [caller.result() for caller in callers] == [None] * 8
    restarted = start()
    assert set(acknowledged) <= {item["id"] for item in get(restarted, "/v1/reviews", limit=1000)["data"]}
    assert {feedback(restarted, each, correct=True).status_code for each in delivered} == {200}
    assert not any((home / "journal").glob("*.jsonl"))


def test_verdicts_outlive_a_stop_while_the_database_is_down_and_leave_no_text_in_the_home(
    postgres, engine, home, start
):
    url = postgres.new_database()
    settings = Settings(database_url=url, audit_rate=1)
    postgres.stop()
    try:
        with servers.serving_here(engine, settings) as server:
            completion_id = ask(server, "Zebulon?", abstention=False).raise_for_status().json()["id"]
    finally:
        postgres.start()
    (left,) = (home / "journal").glob("*.jsonl")
    assert b"Zebulon" not in left.read_bytes()
    with left.open("ab") as file:
        file.write(b'\n{"cut off by a full di')
    assert feedback(start(database_url=url), completion_id, correct=True).status_code == 200


def test_with_the_database_down_only_review_is_refused_and_nothing_is_lost(postgres, start, caplog):
    url = postgres.new_database()
    running = start(database_url=url)
    before = queued(running)
    postgres.stop()
    try:
        started_meanwhile = start(database_url=url)
        answered = []
        for server in (running, started_meanwhile):
            answered += [
                ask(server, abstention={"mode": mode}).raise_for_status().json() for mode in ("flag", "abstain")
            ]
            for stream in (False, True):
                refused = ask(server, stream=stream)
                assert (refused.status_code, refused.json()["error"]["code"]) == (503, "database_unavailable")
                assert "was not queued" in refused.text
    finally:
        postgres.start()

    assert [item["id"] for item in get(running, "/v1/reviews")["data"]] == [before]
    assert all(get(running, f"/v1/verdicts/{reply['id']}")["data"] for reply in answered)
    assert queued(started_meanwhile)
    assert "The database is unavailable" in caplog.text and "hunter2" not in caplog.text


def test_a_file_that_is_no_database_is_left_alone(start, home):
    home.mkdir()
    (home / "knowsvc.db").write_text("my notes " * 500)
    server = start()
    assert (ask(server, abstention=False).status_code, ask(server).status_code) == (200, 503)
    assert (home / "knowsvc.db").read_text() == "my notes " * 500


@pytest.mark.parametrize("url", ["mysql://u:hunter2@h/d", "hunter2", "sqlite://"])
def test_a_url_that_cannot_work_is_named_without_its_password(url):
    with (
        pytest.raises(KnowsvcError, match="KNOWSVC_DATABASE_URL must be") as refusal,
        closing(Database(Settings(database_url=url))),
    ):
        pass
    assert "hunter2" not in str(refusal.value)
