"""The one seam: an engine takes OpenAI chat requests, and gives OpenAI replies with raw logprobs."""

import math
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.prompts import prompt_fields
from knowsvc.chat.request import text_of
from knowsvc.chat.states import Readout, States
from knowsvc.chat.template import ChatTemplate
from knowsvc.common.identity import ModelIdentity
from knowsvc.engines import layers
from knowsvc.errors import PromptTooLongError, ReleaseError, RequestError
from knowsvc.protocol import Json

# vLLM shows only the likeliest tokens, so every engine looks this far and no further.
VISIBLE_TOKENS = 16
# How many of a token's likeliest rivals a verdict asks for, where it reads their text.
TOP_LOGPROBS = 6
# Otherwise it needs only the best. vLLM lists the sampled token first, and that pushes out the last of the top.
BEST_LOGPROBS = 2
ONE_TOKEN = {"max_tokens": 1, "temperature": 0}
# The smallest request, with which an engine finds out at its start what it can do.
HELLO: Json = {"messages": [{"role": "user", "content": "Hello"}], **ONE_TOKEN}

# What `load_adapter` returns. Only the engine that made one looks inside it.
Adapter = Any

# Four times what English takes, and twice what deeply indented code does.
_CHARACTERS_PER_TOKEN = 16
CANNOT_SCORE = "cannot_score"
_CANNOT_CHANGE = "it changes the model, and this engine can only swap calibrations"


class Tokenizer(Protocol):
    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]: ...


@dataclass(frozen=True)
class ServedModel:
    """What an engine knows about the model that it serves."""

    names: tuple[str, ...]
    identity: ModelIdentity
    tokenizer: Tokenizer
    special_tokens: frozenset[str]
    dtype: str
    # The untouched model's checkpoint, where it is on this disk.
    folder: Path | None
    template: ChatTemplate = field(default_factory=ChatTemplate)
    # Where the model cannot be made to answer without thinking first, one sentence on that.
    no_meta: str | None = None
    # Whether the engine computes a prefix that two requests share only once. None where it does not tell.
    caches_prefixes: bool | None = None
    # It shares a multiple of this many tokens, and computes the rest of the prefix again.
    prefix_unit: int = 1
    # The depths at which the engine reads hidden states, each as the number of layers below the state.
    state_depths: tuple[int, ...] = ()
    # The one of them that a probe reads if it names none.
    default_depth: int = 0
    state_width: int = 0
    # Where there are no states, one sentence on why, and on what would help.
    no_states: str | None = None
    # The tokens of a prompt and its answer together, where the engine tells.
    context_length: int | None = None

    @property
    def has_states(self) -> bool:
        return bool(self.state_depths)

    def with_states(self, layer_count: int, width: int) -> Self:
        depths, default = layers.state_depths(layer_count), layers.default_depth(layer_count)
        return replace(self, state_depths=depths, default_depth=default, state_width=width, no_states=None)

    def without_states(self, reason: str) -> Self:
        return replace(self, state_depths=(), default_depth=0, state_width=0, no_states=reason)

    def readout_matrix(self, readout: Readout) -> States | None:
        """The readout's weights as one matrix, for the states of all depths laid end to end."""
        if readout.weights is None:
            return None
        shapes = {weights.shape for weights in readout.weights.values()}
        shape = shapes.pop() if len(shapes) == 1 else ()
        if shape[:-1] != (self.state_width,) or not shape[-1] or readout.weights.keys() - self.state_depths:
            raise ValueError(f"A readout needs weights of one shape, [{self.state_width}, n], at {self.state_depths}")
        blocks = [readout.weights.get(depth, np.zeros(shape)) for depth in self.state_depths]
        return np.ascontiguousarray(np.concatenate(blocks), dtype=np.float32)


class NextToken(NamedTuple):
    """The scores of a reply's first token."""

    logprobs: list[float]
    # One row, for the prompt's last position.
    states: States | None = None


class ScoredReply(NamedTuple):
    """The scores of a reply that already exists."""

    entries: list[Json]
    # One row for the prompt's end, and then one for the state at each of the reply's tokens.
    states: States | None = None


class TrainingRoom(NamedTuple):
    """How much of an engine a trainer may hold at once."""

    members: int
    requests: int


class Engine(ABC):
    """A model that answers chat requests, wherever it runs.

    A request that an engine cannot serve raises `RequestError`. Cancelling a call frees what it held.
    Verdicts need only the three abstract methods. The rest serve logged replies, releases and trainers.
    """

    model: ServedModel

    @abstractmethod
    async def complete(self, request: Json) -> Json:
        """A chat completion."""

    @abstractmethod
    def stream(self, request: Json) -> AsyncGenerator[Json | TextChunk]:
        """Chat completion chunks. A refusal is raised before the first."""

    @abstractmethod
    async def score_next(self, request: Json, groups: Sequence[Collection[int]]) -> NextToken:
        """For each group of token ids, the `group_logprob` that the reply starts with one of them."""

    async def complete_aloud(self, request: Json, hear: Callable[[str], None]) -> Json:
        """As `complete`, for a request of one choice. An engine that can lets `hear` have each new piece of text."""
        return await self.complete(request)

    async def may_shorten(self, request: Json) -> bool:
        """Whether a stream's end may yet say that the model was not shown all of this prompt."""
        return False

    async def count_prompt(self, request: Json) -> int:
        """The number of tokens in the request's prompt."""
        reply = await self.complete(prompt_fields(request) | ONE_TOKEN)
        return int((reply.get("usage") or {}).get("prompt_tokens", 0))

    async def check_length(self, request: Json, reply: str | None = None) -> None:
        """Raise `PromptTooLongError` for a request that is plainly too long, at little cost in time or memory."""
        if self.model.context_length and "truncate_prompt_tokens" not in request:
            # A template may leave out the reasoning of earlier answers.
            read = (text_of(message) for message in request["messages"] if message["role"] != "assistant")
            if (length := sum(map(len, read)) + len(reply or "")) > _CHARACTERS_PER_TOKEN * self.model.context_length:
                raise too_long(self.model.context_length, f"have {length} characters")

    async def check_health(self) -> None:
        """Raise `EngineError` unless the engine can answer."""
        return

    async def score_reply(self, request: Json, reply: str, top_logprobs: int) -> ScoredReply:
        """OpenAI logprob entries of `reply`, as if the model had written it."""
        raise RequestError("Only vLLM and the local engine can score a reply that already exists", code=CANNOT_SCORE)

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

    def with_adapter(self, adapter: Adapter, *, training: bool = False) -> Self:
        """The same engine, with this adapter on every call. Calls for `training` yield to all others."""
        return self

    def with_readout(self, readout: Readout | None) -> Self:
        """The same engine, which reads hidden states in every call. An engine that has none returns itself.

        A choice's last piece then has `STATES`, with one row for each generated token, an end token included: the state
        from which that token was predicted. Where the states are lost, the call succeeds without them.
        """
        return self

    def with_scores(self) -> Self | None:
        """The same engine, which puts `SCORES` on a choice's last piece. None where only logprob entries can be had."""
        return None

    def for_one_request(self) -> Self:
        """The same engine, for calls that begin with the same prompt and so should find it in one cache."""
        return self

    def training_room(self) -> TrainingRoom:
        """Raises `RequestError`, with what to set, where this engine cannot train beside live requests."""
        raise RequestError("This engine cannot load adapters, so nothing can be trained on it", code="cannot_train")


def too_long(context_length: int, what_messages_do: str) -> PromptTooLongError:
    limit = f"This model's maximum context length is {context_length} tokens"
    return PromptTooLongError(f"{limit}, but the messages {what_messages_do}")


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
        entry["top_logprobs"] = [{"token": each, "logprob": value, "bytes": list(each.encode())} for each, value in top]
    return entry
