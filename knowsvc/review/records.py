"""What is kept of one verdict, and who may see it."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa

from knowsvc.protocol import Json, Knowledge, Language
from knowsvc.review.tables import verdicts

Kind = Literal["review", "audit"]


@dataclass(frozen=True)
class Caller:
    """Who sent a request, which decides the stored verdicts that it may see."""

    # The owner is a digest of the key, or of a named key's name. It is empty where no keys are set.
    owner: str = ""
    sees_all: bool = False
    idempotency_key: str | None = None
    is_admin: bool = False
    # The NAME of its `[keys.NAME]`.
    name: str | None = None
    # The profiles that it may use, its default first. With None it may use any.
    profiles: tuple[str, ...] | None = None
    # What a named key's secrets owned before they were given the name.
    former_owners: tuple[str, ...] = ()

    def may_see(self) -> sa.ColumnElement[bool]:
        return sa.true() if self.sees_all else verdicts.c.owner.in_([self.owner, *self.former_owners])


@dataclass(frozen=True, slots=True)
class Text:
    """The conversation and the drafted answer that a reviewer reads."""

    messages: list[Json]
    draft: str


@dataclass(frozen=True, slots=True)
class Record:
    """One verdict, as the database will store it."""

    completion_id: str
    choice: int
    owner: str
    knowledge: Knowledge
    signals_key: str | None
    language: Language
    audit_rate: float
    audited: bool
    max_risk: float | None = None
    drawn_as: Kind | None = None
    # The text is kept only where a person will see it.
    text: Text | None = None
    created: float = field(default_factory=time.time)

    def verdict_row(self) -> Json:
        row = {name: getattr(self, name) for name in verdicts.c.keys() if name != "release"}  # noqa: SIM118
        return row | {"release": self.knowledge.release, "knowledge": self.knowledge.model_dump()}

    def review_row(self, review_id: str, retry_key: str | None = None) -> Json:
        assert self.text is not None
        return {
            "id": review_id,
            "completion_id": self.completion_id,
            "choice": self.choice,
            "kind": self.drawn_as,
            "status": "open",
            "created": self.created,
            "lane": 0 if self.drawn_as == "review" else 1,
            "turn": self.created,
            "retry_key": retry_key,
            "messages": self.text.messages,
            "draft": self.text.draft,
        }


def new_review_id() -> str:
    return f"rev_{time.time_ns() // 1000:014x}{secrets.token_hex(12)}"
