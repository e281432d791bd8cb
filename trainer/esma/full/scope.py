"""Where the master of `--scope full` lives, and who scores its members."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

import torch

from knowsvc import KnowsvcError
from knowsvc.training import require
from knowsvc.training.data import Outcome, Question
from knowsvc.training.model import ModelSource
from knowsvc.training.service import Evaluator
from trainer.esma.full import replica
from trainer.esma.full.replica import LocalReplica, Replica, ReplicaSpec, host_copy
from trainer.esma.methods import Scope
from trainer.esma.noise import Evolving, Move
from trainer.esma.recipe import Placement, Recipe
from trainer.gradients import differentiable, last_logprobs

_SEQUENCES_PER_BACKWARD = 16

Scoring = Callable[[Evolving, Sequence[Move], Sequence[int]], Awaitable[list[Outcome]]]


class LocalScope:
    """One replica on the local engine, whose master is the run's."""

    def __init__(self, own: LocalReplica) -> None:
        self._own = own
        self.weights = own.weights

    def __len__(self) -> int:
        return len(self._own.questions.rows)

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        return [await self._own.score(member, batch) for member in members]

    def backward(self, batch: Sequence[int], correct: Sequence[bool]) -> None:
        passes, rows = self._own.passes, self._own.questions.rows
        with differentiable(passes.network) as network:
            for start in range(0, len(batch), _SEQUENCES_PER_BACKWARD):
                part = slice(start, start + _SEQUENCES_PER_BACKWARD)
                logprobs = last_logprobs(network, [rows[index][1].meta for index in batch[part]])
                yes, no = (logprobs[:, group].logsumexp(-1) for group in (passes.yes, passes.no))
                wanted = torch.where(torch.tensor(correct[part], device=yes.device), yes, no)
                (-wanted.sum() / len(batch)).backward()

    def save(self, folder: Path) -> None:
        self.weights.restore()
        self._own.passes.network.save_pretrained(folder)
        self._own.passes.tokenizer.save_pretrained(folder)


class ReplicatedScope:
    """A master in the host's memory, for checkpoints and the release, and replicas that follow its moves."""

    def __init__(self, source: ModelSource, dtype: torch.dtype, rows: int, scoring: Scoring) -> None:
        self._network, self._tokenizer = host_copy(source.location, dtype), source.tokenizer()
        self._dtype = dtype
        self._rows = rows
        self._scoring = scoring
        self.weights = Evolving(dict(self._network.named_parameters()), in_place=True)

    def __len__(self) -> int:
        return self._rows

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        return await self._scoring(self.weights, members, batch)

    def save(self, folder: Path) -> None:
        self._network.to(self._dtype).save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)


def check(evaluator: Evaluator, placement: Placement) -> None:
    """Raise whatever would keep the scope from opening."""
    if evaluator.session.model.quantization:
        raise KnowsvcError("--scope full cannot change quantised weights: train the model that they were made from")
    if placement.on_ray and evaluator.grading.has_judge:
        raise KnowsvcError("Ray's workers cannot use a judge: leave out --workers and --ray-address, or the judge")
    if placement.on_ray:
        require("Ray", "train")
    evaluator.session.parent.source.tokenizer()


@asynccontextmanager
async def open_scope(
    evaluator: Evaluator, questions: Sequence[Question], recipe: Recipe, placement: Placement
) -> AsyncIterator[Scope]:
    """The trainer's own copy makes room, and is loaded again for the gate."""
    session = evaluator.session
    source = session.parent.source
    spec = ReplicaSpec(source, questions, evaluator.plan, evaluator.grading, placement.uses_vllm(recipe))
    await session.drop_copy()
    if placement.on_ray:
        async with _ray(placement).open_cluster(spec, placement) as cluster:
            yield ReplicatedScope(source, cluster.dtype, cluster.rows, cluster.score)
        return
    with closing(replica.start(spec)) as own:
        if isinstance(own, LocalReplica):
            yield LocalScope(own)
        else:
            yield ReplicatedScope(source, own.dtype, len(own.questions.rows), _following(own))


def _following(own: Replica) -> Scoring:
    moves = 0

    async def score(weights: Evolving, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        nonlocal moves
        own.move(weights.moves[moves:])
        moves = len(weights.moves)
        replica.check_same(own.sample(), weights)
        return [await own.score(member, batch) for member in members]

    return score


def _ray(placement: Placement) -> Any:
    # Ray reads these as it is imported. By default it reports usage, and listens on the machine's public address.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if placement.ray_address is None:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from trainer.esma.full import on_ray

    return on_ray
