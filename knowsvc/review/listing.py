"""Pages of items: the queue oldest first, and the history of decisions, with their filters and a search."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

import sqlalchemy as sa

from knowsvc.errors import RequestError
from knowsvc.protocol import Json
from knowsvc.review import conversations, items, paging
from knowsvc.review.records import Caller, Kind, fingerprint, searchable
from knowsvc.review.tables import reviews

Status = Literal["open", "claimed", "resolved"]
Order = Literal["oldest", "decided"]


@dataclass(frozen=True)
class Filters:
    """What an item must have to be listed. None takes any value."""

    status: Status | None = None
    kind: Kind | None = None
    profile: str | None = None
    reviewer: str | None = None
    correct: bool | None = None
    user: str | None = None
    text: str | None = None

    def conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        """All but the status and the profile, which choose the index that a page reads."""
        for name in ("kind", "correct"):
            if (value := getattr(self, name)) is not None:
                yield reviews.c[name] == value
        if self.reviewer is not None:
            yield sa.func.lower(reviews.c.reviewer) == sa.func.lower(self.reviewer)
        if self.user is not None:
            yield reviews.c.user_key == fingerprint(self.user)
        for word in searchable([self.text]).split():
            yield _has(word)


def _has(word: str) -> sa.ColumnElement[bool]:
    """An id must be given whole, since any short word is in some."""
    return sa.or_(
        reviews.c.id == word,
        sa.func.lower(reviews.c.completion_id) == word,
        reviews.c.reviewer.icontains(word, autoescape=True),
        reviews.c.words.contains(word, autoescape=True),
        conversations.has_word(word),
    )


def page(connection: sa.Connection, caller: Caller, filters: Filters, order: Order, limit: int, after: str) -> Json:
    """`after` is the last page's `next`. It names a place and not a row, so it outlives an item that is erased."""
    query = sa.select(reviews.c.id, reviews.c.resolved, paging.SIZE).where(*filters.conditions()).limit(limit + 1)
    if order == "decided":
        query = query.where(_decided_before(after), sa.literal(filters.status in (None, "resolved")))
        query = query.order_by(reviews.c.resolved.desc(), reviews.c.id.desc())
    elif filters.status:
        query = items.oldest_first(query, filters.status, after)
    else:
        query = query.where(reviews.c.id > after).order_by(reviews.c.id)
    found = [row for within in _profiles(caller, filters.profile) for row in connection.execute(query.where(within))]
    found.sort(key=attrgetter("id") if order == "oldest" else attrgetter("resolved", "id"), reverse=order == "decided")
    listed = found[: paging.fitting([each.size for each in found[:limit]])]
    following = None
    if len(found) > len(listed):
        following = listed[-1].id if order == "oldest" else f"{listed[-1].id}:{listed[-1].resolved!r}"
    rows = {
        row.id: row for row in connection.execute(items.ITEMS.where(reviews.c.id.in_([each.id for each in listed])))
    }
    data = [items.for_reviewer(rows[each.id], caller) for each in listed if each.id in rows]
    return {"object": "list", "data": data, "has_more": following is not None, "next": following}


def _profiles(caller: Caller, wanted: str | None) -> list[sa.ColumnElement[bool]]:
    """A key's profiles are read one by one. Asked for several at once, SQLite sorts all their items."""
    if wanted or caller.profiles is None:
        return [caller.lists(reviews.c.profile, wanted)]
    return [reviews.c.profile == name for name in caller.profiles]


def _decided_before(after: str) -> sa.ColumnElement[bool]:
    if not after:
        return reviews.c.resolved.is_not(None)
    review_id, _, resolved = after.partition(":")
    if not resolved:
        raise RequestError("after: with order=decided, pass the `next` of the page before", param="after")
    return sa.tuple_(reviews.c.resolved, reviews.c.id) < sa.tuple_(sa.literal(float(resolved)), sa.literal(review_id))
