"""What database 0001 held takes part in all that came later. tests/compatibility checks that none of it is lost."""

from knowsvc.review import decisions, labels, listing
from knowsvc.review.records import Caller
from tests.compatibility.visit import OFFERED
from tests.support.stored import restore

STORED = OFFERED / "0.1.0"


async def test_old_items_join_the_default_profile_and_can_be_searched_and_amended(database_url, database, home):
    restore(STORED, database, database_url, home)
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
