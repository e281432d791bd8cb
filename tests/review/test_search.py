"""A search reads all of an item, whichever version stored it."""

import sqlalchemy as sa

from knowsvc.review import decisions, listing, queue
from knowsvc.review.records import Caller, StoredText
from knowsvc.review.tables import conversations, reviews
from tests.compatibility.visit import OFFERED
from tests.support.chat import user
from tests.support.records import record
from tests.support.stored import restore

BOB = Caller("bob", sees_all=True, name="Bob")
LONG = " ".join(f"word{number}" for number in range(6000)) + " Überraschung?"
DOCUMENTS = {"documents": [{"title": "Tariffs", "text": "A zeppelin costs more."}]}


async def found(database, **filters):
    page = await database.read(listing.page, BOB, listing.Filters(**filters), "oldest", 50, "")
    return [item["id"] for item in page["data"]]


async def test_it_finds_late_words_documents_the_reviewer_and_ids(database):
    made = record(0.1, "review", text=StoredText(user(LONG), "Because.", DOCUMENTS))
    review_id, other = [await database.write(queue.add, each, None, 9) for each in (made, record(0.1, "review"))]
    await database.write(decisions.resolve, review_id, BOB, decisions.Decision(True))
    for text in ("ÜBERRASCHUNG", "zeppelin because", "bob", review_id, made.completion_id):
        assert await found(database, text=text) == [review_id], text
    assert await found(database, reviewer="bob") == [review_id]
    assert (await found(database, text="because"), await found(database, text="rev_")) == ([review_id, other], [])


async def test_the_migration_makes_all_stored_text_searchable(database, database_url, home):
    restore(OFFERED / "0.2.0", database, database_url, home)
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as older:
        first, second, *_ = older.execute(sa.select(*reviews.c["id", "conversation_id"]).filter_by(profile="default"))
        shared = sa.update(conversations).where(conversations.c.id == first.conversation_id)
        older.execute(shared.values(messages=user(LONG), parts=DOCUMENTS))
        as_in_0001 = {"conversation_id": None, "messages": user([{"type": "text", "text": f"{LONG} Gazebo?"}])}
        older.execute(sa.update(reviews).where(reviews.c.id == second.id).values(as_in_0001))
    engine.dispose()
    assert await found(database, text="überraschung zeppelin") == [first.id]
    assert await found(database, text="gazebo") == [second.id]
