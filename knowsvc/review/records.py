"""What is kept of one verdict, and who may see it."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa
from pydantic_core import to_json

from knowsvc.common.profiles import DEMO_SUFFIX, demo_of
from knowsvc.protocol import Json, Knowledge, Language
from knowsvc.review.tables import verdicts

Kind = Literal["review", "audit", "escalation"]
# What a reviewer needs of the request beside its messages, and what an export needs to ask it again.
REQUEST_PARTS = ("documents", "tools", "tool_choice", "response_format", "structured_outputs", "chat_template_kwargs")
# These parts of a verdict give the answer away, so only an item holds them.
VERDICT_PARTS = ("sentences", "fields", "options")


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

    @property
    def owners(self) -> tuple[str, ...]:
        return self.owner, *self.former_owners

    def owns(self) -> sa.ColumnElement[bool]:
        return verdicts.c.owner.in_(self.owners)

    def may_use(self, profile: sa.Column[str]) -> sa.ColumnElement[bool]:
        if self.profiles is None:
            return sa.true()
        return profile.in_([*self.profiles, *map(demo_of, self.profiles)])

    def lists(self, profile: sa.Column[str], wanted: str | None) -> sa.ColumnElement[bool]:
        """The rows of the `wanted` profile, or else of each that it may use. A demo's are listed only by its name."""
        if wanted:
            return self.may_use(profile) & (profile == wanted)
        if self.profiles is None:
            return ~profile.endswith(DEMO_SUFFIX)
        return profile.in_(self.profiles)

    def may_see(self) -> sa.ColumnElement[bool]:
        return self.may_use(verdicts.c.profile) & (sa.true() if self.sees_all else self.owns())

    def retry_key(self, part: int | str) -> str | None:
        """What a retry of this request has too. `part` tells the items of one request apart."""
        key = self.idempotency_key
        return key and hashlib.sha256(repr((self.owner, key, part)).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class StoredText:
    """The conversation and the drafted answer that a reviewer reads."""

    messages: list[Json]
    draft: str
    # Those that it has of the request's and the verdict's parts, `draft_tool_calls` and `cut_off`.
    details: Json = field(default_factory=dict)
    user: Any = None
    metadata: Any = None
    # Equal for requests that one decision may answer. It is None where the profile reuses nothing.
    match_key: str | None = None
    # Equal for those of them that are known to be one person's.
    person_key: str | None = None
    # Equal for a request and its retries. It is None where the request has no Idempotency-Key.
    request_key: str | None = None
    # Equal for the choices of one request.
    conversation_id: str = field(default_factory=lambda: secrets.token_hex(16))
    # In bytes of JSON: what it shares with those choices, and the rest.
    sizes: tuple[int, int] = field(init=False)

    def __post_init__(self) -> None:
        shared = [self.messages, self.user, self.metadata, *map(self.details.get, REQUEST_PARTS)]
        own = [self.draft, *(part for name, part in self.details.items() if name not in REQUEST_PARTS)]
        object.__setattr__(self, "sizes", (len(to_json(shared)), len(to_json(own))))

    def row(self) -> Json:
        calls = [call["function"] for call in self.details.get("draft_tool_calls", ())]
        words = searchable([self.user, self.metadata, self.draft, calls])
        columns = {name: getattr(self, name) for name in self.__slots__ if name != "sizes"}
        return columns | {"user_key": fingerprint(self.user), "words": words, "size": sum(self.sizes)}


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
    text: StoredText | None = None
    created: float = field(default_factory=time.time)
    # Set on a reused answer, so that a correction of it is known to be for that person.
    person_key: str | None = None
    # The model that the request named, where that is not the one that the release is for.
    other_model: str | None = None

    def verdict_row(self) -> Json:
        """The live figures go by the row's `release`, so another model's answers stand under that model's name."""
        release = self.knowledge.release if self.other_model is None else f"model {self.other_model[:100]!a}"
        knowledge = self.knowledge.without_text().model_dump()
        row = {"release": release, "profile": self.knowledge.profile, "knowledge": knowledge}
        return row | {name: getattr(self, name) for name in verdicts.c.keys() if name not in row}  # noqa: SIM118

    def review_row(self, review_id: str, retry_key: str | None = None) -> Json:
        assert self.text is not None
        return self.text.row() | {
            "id": review_id,
            "completion_id": self.completion_id,
            "choice": self.choice,
            "profile": self.knowledge.profile,
            "kind": self.drawn_as,
            "status": "open",
            "created": self.created,
            "lane": lane_of(self.drawn_as),
            "turn": self.created,
            "retry_key": retry_key,
        }


def lane_of(kind: Kind | None) -> int:
    return 1 if kind == "audit" else 0


def new_review_id() -> str:
    return f"rev_{time.time_ns() // 1000:014x}{secrets.token_hex(12)}"


def fingerprint(*values: object) -> str:
    """Equal for equal JSON. It is long enough that nobody can make two conversations share one."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def searchable(values: Iterable[object]) -> str:
    """Each word once, as a search compares it: in one case, and without the NUL that PostgreSQL's text refuses."""
    words: dict[str, None] = {}
    for value in filter(None, values):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        words |= dict.fromkeys(text.casefold().replace("\0", " ").split())
    return " ".join(words)
