"""A copy of the model with a master of its own. It is told seeds, and answers with outcomes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from transformers import AutoModelForCausalLM

from knowsvc import KnowsvcError
from knowsvc.training.data import Grading, Outcome, Plan, Question
from knowsvc.training.model import ModelSource, Prompter, TokenizedQuestions
from trainer.esma.noise import Evolving, Move


@dataclass(frozen=True)
class ReplicaSpec:
    """All that a replica needs to start, on any machine."""

    source: ModelSource
    questions: Sequence[Question]
    plan: Plan
    grading: Grading
    on_vllm: bool


class Replica(Protocol):
    questions: TokenizedQuestions
    dtype: torch.dtype

    def move(self, moves: Sequence[Move]) -> None: ...

    def sample(self) -> list[float]:
        """Of its master, as `Evolving.sample` gives it."""

    async def score(self, member: Move, batch: Sequence[int]) -> Outcome: ...

    def close(self) -> None: ...


def start(spec: ReplicaSpec) -> Replica:
    spec.source.check_gpu(extra_bytes_per_weight=4)
    return VllmReplica(spec) if spec.on_vllm else LocalReplica(spec)


class LocalReplica:
    """A replica on the local engine."""

    def __init__(self, spec: ReplicaSpec) -> None:
        self.passes = passes = spec.source.passes(spec.plan)
        self.questions = TokenizedQuestions(passes, spec.questions, spec.grading, passes.context)
        self.dtype: torch.dtype = passes.network.dtype
        self.weights = Evolving(dict(passes.network.named_parameters()))

    def move(self, moves: Sequence[Move]) -> None:
        self.weights.move(moves)

    def sample(self) -> list[float]:
        return self.weights.sample()

    async def score(self, member: Move, batch: Sequence[int]) -> Outcome:
        """Nothing is restored between members: each is written from the master."""
        self.weights.perturb(member)
        return await self.questions.score(self.passes, batch)

    def close(self) -> None:
        self.passes.close()


class VllmReplica:
    """A replica on vLLM. Its master lives inside vLLM's worker, and each member is written from there."""

    def __init__(self, spec: ReplicaSpec) -> None:
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        from knowsvc.training.vllm import VllmPasses

        source, prompter = spec.source, Prompter(spec.source.tokenizer(), spec.plan)
        self.questions = TokenizedQuestions(prompter, spec.questions, spec.grading, source.context())
        self._passes = VllmPasses(source, self.questions, "trainer.esma.full.vllm_worker.Evolver")
        self._passes.call("knowsvc_hold_master", source.location)
        self.dtype = self._passes.dtype

    def move(self, moves: Sequence[Move]) -> None:
        self._passes.call("knowsvc_move", [tuple(move) for move in moves])

    def sample(self) -> list[float]:
        return list(self._passes.call("knowsvc_sample"))

    async def score(self, member: Move, batch: Sequence[int]) -> Outcome:
        self.perturb(member)
        return await self.questions.score(self._passes, batch)

    def perturb(self, member: Move) -> None:
        self._passes.call("knowsvc_perturb", *member)
        self._passes.forget_prefixes()

    def close(self) -> None:
        self._passes.close()


def host_copy(folder: str, dtype: torch.dtype) -> Any:
    """The weights that an engine holds in `dtype`, in float32."""
    return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).float()


def check_same(sample: list[float], weights: Evolving) -> None:
    if not torch.allclose(torch.tensor(sample), torch.tensor(weights.sample()), rtol=1e-4, atol=1e-5):
        raise KnowsvcError(
            "A worker's weights are not the trainer's after the same moves. Give every machine the same version of "
            "torch, the one that the run began with; or go on with --engine local and no workers"
        )
