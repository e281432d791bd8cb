"""One run of tokens that the model works on, and what it reports back."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from knowsvc.chat.states import States
from knowsvc.engines.local.grammars import Grammar
from knowsvc.engines.local.slots import Node
from knowsvc.engines.lora import Lora


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    generator: torch.Generator | None = None


@dataclass(frozen=True, eq=False)
class Projection:
    """A readout's matrix on the model's device. Without a matrix, it stands for the states themselves."""

    matrix: torch.Tensor | None


class SampledToken(NamedTuple):
    id: int
    logprob: float
    # The likeliest tokens in order, then the likeliest of each of the job's `groups`.
    alternatives: dict[int, float]
    # Set on a job's last token.
    finish_reason: str | None
    # The state that it was predicted from, where the job has a projection.
    state: States | None


@dataclass(eq=False)
class Job:
    """One sequence. It generates up to `max_tokens`, or with `score_from` it reports the tokens from there on."""

    tokens: list[int]
    report: Callable[[SampledToken | Exception], None]
    max_tokens: int = 1
    score_from: int | None = None
    sampling: Sampling = Sampling()
    grammar: Grammar | None = None
    top_logprobs: int = 0
    groups: Sequence[Collection[int]] = ()
    adapter: Lora | None = None
    projection: Projection | None = None
    # A job for training yields to every live job.
    training: bool = False
    # Only jobs of one namespace share a prefix.
    namespace: object = None

    # The cached tokens, a prefix of `tokens`.
    path: list[Node] = field(default_factory=list)
    reported: int = 0
    ended: bool = False
    # One row for each position at which the last step predicted.
    states: States | None = None
    # For a runner that keeps the model's own cache.
    model_cache: Any = None

    @property
    def first_logits(self) -> int:
        """The first position whose prediction is still wanted. It must run, even where it is cached."""
        return len(self.tokens) - 1 if self.score_from is None else self.score_from - 1 + self.reported

    @property
    def end(self) -> int:
        """One past the last position to run."""
        return len(self.tokens) if self.score_from is None else len(self.tokens) - 1


class JobSlice(NamedTuple):
    """The positions of one job that run in one step."""

    job: Job
    start: int
    end: int

    @property
    def predicting(self) -> range:
        return range(max(self.start, self.job.first_logits), self.end)
