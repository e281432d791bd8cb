"""A copy of the model with a master of its own. It is told seeds, and answers with outcomes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from transformers import AutoModelForCausalLM

from knowsvc.common.identity import ModelIdentity
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.graders import Grader
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.releases import checkpoints, weights
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from trainer import memory
from trainer.esma.full.exam import Exam
from trainer.esma.noise import Evolving, Move
from trainer.esma.rewards import Outcome
from trainer.passes import Passes


@dataclass(frozen=True)
class Brief:
    """All that a replica needs to start, on any machine that has the model, and the home if `release` is set."""

    settings: Settings
    model: ModelIdentity
    # The release whose weights to start from, where they are not the model's own.
    release: str | None
    questions: Sequence[Question]
    plan: Plan
    grader: Grader
    on_vllm: bool

    def weights(self) -> weights.Weights:
        base = checkpoints.fetch(self.model)
        if self.release is None:
            return weights.Weights("", base)
        return weights.prepare(Registry(self.settings.home).open(self.release), base)


class Replica(Protocol):
    exam: Exam
    dtype: torch.dtype

    def move(self, moves: Sequence[Move]) -> None: ...

    def sample(self) -> list[float]:
        """Of its master, as `Evolving.sample` gives it."""

    async def score(self, member: Move, batch: Sequence[int]) -> Outcome: ...

    def close(self) -> None: ...


def start(brief: Brief) -> Replica:
    memory.check_gpu(brief.settings, extra_bytes_per_weight=4)
    held = brief.weights()
    if brief.on_vllm:
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        from trainer.esma.full.on_vllm import VllmReplica

        return VllmReplica(brief, Path(str(held.folder)))
    return LocalReplica(brief, Path(str(held.folder)))


class LocalReplica:
    def __init__(self, brief: Brief, folder: Path) -> None:
        engine = LocalEngine(brief.settings.model_copy(update={"model": str(folder)}))
        self.passes = Passes(engine, brief.plan)
        self.exam = Exam(self.passes, brief.questions, brief.grader, engine.context_length)
        self.dtype: torch.dtype = engine.network.dtype
        self.weights = Evolving(dict(engine.network.named_parameters()))

    def move(self, moves: Sequence[Move]) -> None:
        self.weights.move(moves)

    def sample(self) -> list[float]:
        return self.weights.sample()

    async def score(self, member: Move, batch: Sequence[int]) -> Outcome:
        """Nothing is restored between members: each is written from the master."""
        self.weights.perturb(member)
        return await self.exam.take(self.passes, batch)

    def close(self) -> None:
        self.passes.engine.close()


def host_copy(folder: Path, dtype: torch.dtype) -> Any:
    """The weights that an engine holds in `dtype`, in float32."""
    return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).float()


def check_same(sample: list[float], weights: Evolving) -> None:
    if not torch.allclose(torch.tensor(sample), torch.tensor(weights.sample()), rtol=1e-4, atol=1e-5):
        raise KnowsvcError(
            "A worker's weights are not the trainer's after the same moves. Give every machine the same version of "
            "torch, the one that the run began with; or go on with --engine local and no workers"
        )
