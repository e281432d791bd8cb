"""The pipeline's input and output. A wire format turns its body into a `Request`, and encodes the events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from knowsvc.chat.request import ChatRequest
from knowsvc.protocol import DEFAULT_PROFILE, Abstention, Json, Knowledge, Mode
from knowsvc.review.records import Caller

_ANYONE = Caller()


@dataclass(frozen=True)
class Request:
    chat: ChatRequest
    options: Abstention
    caller: Caller = _ANYONE
    # A reply that already exists. It is scored as if the model had just written it.
    logged_reply: str | None = None
    # How the wire format's ids begin.
    id_prefix: str = "chatcmpl-"

    @classmethod
    def parse(cls, body: Json, default_mode: Mode, caller: Caller = _ANYONE) -> Self:
        """From the body of a chat completion."""
        options = Abstention.parse(body.get("abstention"), default_mode)
        return cls(ChatRequest.parse(body), options, caller)

    @property
    def profile(self) -> str:
        return self.options.profile or DEFAULT_PROFILE

    def as_test_traffic(self) -> Self:
        return replace(self, options=self.options.model_copy(update={"synthetic": True}))


@dataclass(slots=True)
class Started:
    """The first event. A stream's request can no longer be refused."""

    id: str
    created: int
    model: str
    release: str


@dataclass(slots=True)
class Delta:
    """A piece of one choice, which may be delivered. Where the request does not stream, it is the whole choice."""

    # In the shape of a chat completion's choice, with every field that the engine gave.
    choice: Json
    # The engine's chunk that held it, for its other fields.
    chunk: Json
    # `[choice]` in JSON, as the engine wrote it. It is set only on a piece of text that leaves as soon as it comes.
    encoded: str | None = None


@dataclass(slots=True)
class Verdict:
    """The last piece of a choice that is delivered, with the verdict on all of it."""

    last: Delta
    knowledge: Knowledge


@dataclass(slots=True)
class Withheld:
    """A choice that is not delivered. It holds nothing of what is withheld, so no encoder can leak that."""

    index: int
    message: str
    knowledge: Knowledge
    # Where only the text beside them is withheld: the calls that stay, and how the choice ended.
    calls: Sequence[Json] = ()
    finish_reason: str = "stop"


@dataclass(slots=True)
class Usage:
    """The engine's last chunk, which has the token counts and no choice."""

    chunk: Json


Event = Started | Delta | Verdict | Withheld | Usage
