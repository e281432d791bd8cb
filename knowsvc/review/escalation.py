"""An application's own request that a person look at an answer, whether or not this server gave it."""

import secrets
from dataclasses import replace

import sqlalchemy as sa

from knowsvc.errors import RequestError
from knowsvc.protocol import Json, Knowledge
from knowsvc.review import items, labels, queue
from knowsvc.review.conversations import MESSAGES, PARTS
from knowsvc.review.outbox import Subscribers
from knowsvc.review.records import REQUEST_PARTS, Caller, Record, StoredText, new_review_id
from knowsvc.review.tables import reviews, verdicts


def of_completion(
    connection: sa.Connection, caller: Caller, text: StoredText, completion_id: str, choice: int, profile: str | None
) -> Record:
    """The record of an answer that has its verdict already. It must be the caller's own, whatever their role."""
    found = labels.verdicts_of(connection, completion_id, replace(caller, sees_all=False))
    if choice not in found:
        raise RequestError(f"{completion_id} has no choice {choice}", param="choice")
    knowledge = Knowledge.model_validate(found[choice])
    if profile not in (None, knowledge.profile):
        raise RequestError(f"profile: {completion_id} belongs to {knowledge.profile!r}", param="profile")
    if knowledge.action == "reused":
        text = _as_the_reused_request(connection, text, knowledge.review_id, completion_id, choice)
    return _record(completion_id, choice, caller, knowledge, text)


def unscored(caller: Caller, text: StoredText, profile: str, release: str) -> Record:
    """The record of an answer from elsewhere. Its verdict is empty, and is there to own the item and its label."""
    unknown = dict.fromkeys(("knows", "confidence", "calibration", "threshold", "reason"))
    knowledge = Knowledge(**unknown, calibrated=False, action="answered", release=release, profile=profile, signals={})
    return _record(f"escalation-{secrets.token_hex(16)}", 0, caller, knowledge, text)


def add(
    connection: sa.Connection, caller: Caller, record: Record, max_open: int, subscribers: Subscribers, *, is_new: bool
) -> Json:
    """Queue the item, with its verdict if that `is_new`, and return it."""
    new_id, retry_key = new_review_id(), caller.retry_key("escalation")

    def insert_verdict() -> None:
        if is_new:
            queue.insert_verdict(connection, replace(record, drawn_as=None), new_id)

    review_id = queue.add_item(connection, record, new_id, retry_key, max_open, subscribers, insert_verdict)
    return items.get(connection, review_id, caller)


def _as_the_reused_request(
    connection: sa.Connection, text: StoredText, review_id: str | None, completion_id: str, choice: int
) -> StoredText:
    """A correction of a reused answer can take its place, if the reviewer is shown the messages that it answered."""
    query = sa.select(reviews.c.match_key, MESSAGES, PARTS).where(reviews.c.id == review_id)
    source = connection.execute(query).first()
    if source is None or source.messages != text.messages:
        return text
    person = connection.scalar(sa.select(verdicts.c.person_key).filter_by(completion_id=completion_id, choice=choice))
    own = {name: part for name, part in text.details.items() if name not in REQUEST_PARTS}
    return replace(text, details=own | source.parts, match_key=source.match_key, person_key=person)


def _record(completion_id: str, choice: int, caller: Caller, knowledge: Knowledge, text: StoredText) -> Record:
    return Record(
        completion_id, choice, caller.owner, knowledge, None, "en", 0, False, drawn_as="escalation", text=text
    )
