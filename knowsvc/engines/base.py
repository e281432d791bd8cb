"""The one seam: an engine takes OpenAI chat requests, and gives OpenAI replies with raw logprobs."""

import math
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import ReleaseError, RequestError
from knowsvc.protocol import Json

# vLLM shows only the likeliest tokens, so every engine looks this far and no further.
VISIBLE_TOKENS = 16
ONE_TOKEN = {"max_tokens": 1, "temperature": 0}

# What `load_adapter` returns. Only the engine that made one looks inside it.
Adapter = Any

_CANNOT_CHANGE = "it changes the model, and this engine can only swap calibrations"


class Tokenizer(Protocol):
    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]: ...


@dataclass(frozen=True)
class ServedModel:
    names: tuple[str, ...]
    identity: ModelIdentity
    tokenizer: Tokenizer
    special_tokens: frozenset[str]
    dtype: str
    # The untouched model's checkpoint, where it is on this disk.
    folder: Path | None
    # Its template opens `<think>` itself, so what it writes is reasoning until that is closed.
    opens_reasoning: bool = False
    has_states: bool = False


class TrainingRoom(NamedTuple):
    """How much of an engine a trainer may hold at once."""

    members: int
    requests: int


class Engine(ABC):
    """A request that an engine cannot serve raises `RequestError`. Cancelling a call frees what it held.

    Verdicts need only the three abstract methods. The rest serve logged replies, releases and trainers.
    """

    model: ServedModel

    @abstractmethod
    async def complete(self, request: Json) -> Json:
        """A chat completion."""

    @abstractmethod
    def stream(self, request: Json) -> AsyncGenerator[Json]:
        """Chat completion chunks. A refusal is raised before the first."""

    @abstractmethod
    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> list[float]:
        """For each group of token ids, the `group_logprob` that the reply starts with one of them."""

    async def count_prompt(self, request: Json) -> int:
        """The number of tokens in the request's prompt."""
        context = {name: request[name] for name in ("model", "messages", "chat_template_kwargs") if name in request}
        return int(((await self.complete(context | ONE_TOKEN)).get("usage") or {}).get("prompt_tokens", 0))

    async def check_health(self) -> None:
        """Raise `EngineError` unless the engine can answer."""
        return

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> list[Json]:
        """OpenAI logprob entries of `reply`, as if the model had written it."""
        raise RequestError("Only vLLM and the local engine can score a reply that already exists")

    async def score_tokens(self, tokens: list[int]) -> list[float]:
        """The logprob of each token but the first, given those before it."""
        raise ReleaseError(_CANNOT_CHANGE)

    async def load_weights(self, folder: Path) -> None:
        """Replace every weight with a checkpoint's, and forget every cached prefix. No call may be running.

        A `ReleaseError` leaves the weights as they were. After any other failure, only another load mends them.
        """
        raise ReleaseError(_CANNOT_CHANGE)

    async def load_adapter(self, folder: Path) -> Adapter:
        """A LoRA adapter in PEFT's format. It outlives its folder, and is unloaded once nothing refers to it."""
        raise ReleaseError(_CANNOT_CHANGE)

    async def unload_adapter(self, adapter: Adapter) -> None:
        """Free its slot now, where it holds one."""
        return

    def through(self, adapter: Adapter, *, training: bool = False) -> Self:
        """The same engine, with this adapter on every call. Calls for `training` yield to all others."""
        return self

    def training_room(self) -> TrainingRoom:
        """Raises `RequestError`, with what to set, where this engine cannot train beside live requests."""
        raise RequestError("This engine cannot load adapters, so nothing can be trained on it", code="cannot_train")


def group_logprob(logprobs: Mapping[int, float], group: Collection[int]) -> float:
    """The group's tokens among the `VISIBLE_TOKENS` likeliest, summed; where none is, its likeliest token.

    `logprobs` holds at least the visible tokens and the group's likeliest one.
    """
    visible = sorted(logprobs, key=logprobs.__getitem__, reverse=True)[:VISIBLE_TOKENS]
    best = max(logprobs[token] for token in group if token in logprobs)
    shares = [math.exp(logprobs[token] - best) for token in visible if token in group]
    return best + math.log(sum(shares) or 1)


def logprob_entry(text: str, logprob: float, top: Sequence[tuple[str, float]] | None = None) -> Json:
    entry: Json = {"token": text, "logprob": logprob, "bytes": list(text.encode())}
    if top is not None:
        entry["top_logprobs"] = [logprob_entry(*alternative) for alternative in top]
    return entry
