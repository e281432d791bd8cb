"""An application's own request that a person look at an answer, whether or not this server gave it."""

import secrets
from dataclasses import replace

import sqlalchemy as sa

from knowsvc.errors import RequestError
from knowsvc.protocol import Json, Knowledge
from knowsvc.review import items, labels, queue
from knowsvc.review.outbox import Subscribers
from knowsvc.review.records import Caller, Record, Text, new_review_id


def of_completion(
    connection: sa.Connection, caller: Caller, text: Text, completion_id: str, choice: int, profile: str | None
) -> Record:
    """The record of an answer that has its verdict already. It must be the caller's own, whatever their role."""
    found = labels.verdicts_of(connection, completion_id, replace(caller, sees_all=False))
    if choice not in found:
        raise RequestError(f"{completion_id} has no choice {choice}", param="choice")
    knowledge = Knowledge.model_validate(found[choice])
    if profile not in (None, knowledge.profile):
        raise RequestError(f"profile: {completion_id} belongs to {knowledge.profile!r}", param="profile")
    return _record(completion_id, choice, caller, knowledge, text)


def unscored(caller: Caller, text: Text, profile: str, release: str) -> Record:
    """The record of an answer from elsewhere. Its verdict is empty, and is there to own the item and its label."""
    unknown = dict.fromkeys(("knows", "confidence", "calibration", "threshold", "reason"))
    knowledge = Knowledge(**unknown, calibrated=False, action="answered", release=release, profile=profile, signals={})
    return _record(f"escalation-{secrets.token_hex(16)}", 0, caller, knowledge, text)


def add(
    connection: sa.Connection, caller: Caller, record: Record, max_open: int, subscribers: Subscribers, *, is_new: bool
) -> Json:
    """Queue the item, with its verdict if that `is_new`, and return it."""
    row = record.review_row(new_review_id(), caller.retry_key("escalation"))

    def insert_verdict() -> None:
        if is_new:
            queue.insert_verdict(connection, replace(record, drawn_as=None), row["id"])

    return items.get(connection, queue.add_item(connection, row, max_open, subscribers, insert_verdict), caller)


def _record(completion_id: str, choice: int, caller: Caller, knowledge: Knowledge, text: Text) -> Record:
    return Record(
        completion_id, choice, caller.owner, knowledge, None, "en", 0, False, drawn_as="escalation", text=text
    )
