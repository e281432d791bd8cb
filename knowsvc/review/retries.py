"""A request with the Idempotency-Key of an earlier one gets that one's item, if it is the same request."""

from typing import Any

import sqlalchemy as sa

from knowsvc.chat.request import ChatRequest
from knowsvc.errors import RequestError
from knowsvc.protocol import Json, Knowledge
from knowsvc.review import conversations, reuse
from knowsvc.review.labels import stored_knowledge
from knowsvc.review.records import StoredText, fingerprint
from knowsvc.review.tables import reviews, verdicts

_PARTS_OF_0002 = ("documents", "tools", "response_format")


def request_key(profile: str, chat: ChatRequest, *more: object) -> str:
    """What a retry must repeat: all that says what the answer must be, and who asks."""
    return fingerprint(reuse.match_key("", profile, chat), chat.identifiers, *more)


def first_try(connection: sa.Connection, retry_key: str | None, profile: str, text: StoredText) -> Any:
    """The `id`, `details` and `knowledge` of the item that has this key, if one has."""
    if retry_key is None:
        return None
    columns = (
        *reviews.c["id", "profile", "user", "request_key", "details"],
        conversations.MESSAGES,
        conversations.PARTS,
    )
    query = sa.select(*columns, verdicts.c.knowledge).join_from(reviews, verdicts)
    earlier = connection.execute(query.where(reviews.c.retry_key == retry_key)).first()
    if earlier is not None and not _is_same(earlier, profile, text):
        message = "This Idempotency-Key was used for another request, or another user. Give each request its own"
        raise RequestError(message, code="idempotency_key_reused", status=409)
    return earlier


def verdict_of(earlier: Any) -> Knowledge:
    return Knowledge.model_validate(stored_knowledge(earlier.knowledge))


def _is_same(earlier: Any, profile: str, text: StoredText) -> bool:
    """An item from before database 0003 has no key for its request, so what it has stored is compared."""
    if earlier.request_key is not None:
        return bool(earlier.request_key == text.request_key)
    if (earlier.messages, earlier.profile) != (text.messages, profile):
        return False
    if earlier.parts is None:  # Database 0001 kept no more.
        return True
    parts: Json = earlier.parts
    return earlier.user == text.user and all(parts.get(name) == text.details.get(name) for name in _PARTS_OF_0002)
