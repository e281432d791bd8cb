"""What database 0001 held takes part in all that came later. tests/compatibility checks that none of it is lost."""

import shutil
from contextlib import closing

import psycopg

from knowsvc.review import decisions, labels, listing
from knowsvc.review.records import Caller
from tests.compatibility.visit import OFFERED

STORED = OFFERED / "0.1.0"


async def test_old_items_join_the_default_profile_and_can_be_searched_and_amended(database_url, database, home):
    if database.is_shared:
        with closing(psycopg.connect(database_url, autocommit=True)) as connection:
            connection.execute((STORED / "postgresql.sql").read_text(encoding="utf-8"))
    else:
        home.mkdir()
        shutil.copy(STORED / "home/knowsvc.db", home)
    admin = Caller("admin", sees_all=True, is_admin=True, profiles=("default",))

    async def found(caller=admin, order="oldest", **filters):
        return (await database.read(listing.page, caller, listing.Filters(**filters), order, 50, ""))["data"]

    assert [item["profile"] for item in await found()] == ["default"] * 7
    assert len(await found(order="decided")) == 5 and await found(text="VODIKROTH")
    assert await found(Caller(sees_all=True, profiles=("support",))) == []
    (old,) = await found(text="nobody", correct=False)
    assert old["resolved_at"] > old["created"] and (old["reviewer"], old["knowledge"]["profile"]) == (None, "default")

    amended = await database.write(decisions.amend, old["id"], admin, decisions.Decision(False, "Somebody"))
    assert [each["answer"] for each in amended["decisions"]] == ["Nobody", "Somebody"]
    stored = (await database.read(labels.page, admin, "default", 50, ""))["data"]
    assert len(stored) == 6 and [label["answer"] for label in stored if label["source"] == "review"] == ["Somebody"]
