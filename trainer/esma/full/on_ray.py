"""Replicas on Ray. Between the driver and a worker go only seeds with their amounts, row numbers, and outcomes."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import ray
import torch

from knowsvc import KnowsvcError
from knowsvc.training.cli import notes
from knowsvc.training.data import Outcome, together
from trainer import memory
from trainer.esma.full import replica
from trainer.esma.full.replica import ReplicaSpec
from trainer.esma.noise import Evolving, Move
from trainer.esma.recipe import Placement

# A member that kills this many workers would kill every one.
_MOST_DEATHS = 3
_PLACEMENT_SECONDS = 900


class RayWorker:
    """The actor. Each method runs to its end before the next begins."""

    def ping(self) -> None:
        pass

    def start(self, spec: ReplicaSpec) -> tuple[torch.dtype, int]:
        memory.die_first()
        self._replica = replica.start(spec)
        return self._replica.dtype, len(self._replica.questions.rows)

    def catch_up(self, moves: list[Move]) -> list[float]:
        self._replica.move(moves)
        return self._replica.sample()

    def score(self, member: Move, batch: Sequence[int]) -> Outcome:
        try:
            return asyncio.run(self._replica.score(member, batch))
        except Exception as error:
            if type(error).__name__ == "EngineDeadError":  # vLLM's own process died, and so must this one.
                ray.actor.exit_actor()
            raise


class _WorkerSlot:
    """One worker's place. Whoever fills it starts from the first weights, and replays every move."""

    def __init__(self, spec: ReplicaSpec, resources: dict[str, int]) -> None:
        self._spec = spec
        self._resources = resources
        self._actor: Any = None
        self._moves = 0
        self.facts: tuple[torch.dtype, int]

    async def fill(self) -> None:
        if self._actor is None:
            self._actor, self._moves = ray.remote(RayWorker).options(**self._resources).remote(), -1
            try:
                await asyncio.wait_for(self._actor.ping.remote(), _PLACEMENT_SECONDS)
            except TimeoutError:
                raise KnowsvcError(
                    f"Ray had no room for a worker in {_PLACEMENT_SECONDS} s: {self._resources}"
                ) from None
            self.facts = await self._actor.start.remote(self._spec)

    def vacate(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
        self._actor = None

    async def score(self, weights: Evolving, member: Move, batch: Sequence[int]) -> Outcome:
        await self.fill()
        if self._moves < len(weights.moves):
            theirs = await self._actor.catch_up.remote(weights.moves[max(self._moves, 0) :])
            replica.check_same(theirs, weights)
            self._moves = len(weights.moves)
        outcome: Outcome = await self._actor.score.remote(member, batch)
        return outcome


class Cluster:
    def __init__(self, slots: list[_WorkerSlot]) -> None:
        self._slots = slots
        self.dtype, self.rows = slots[0].facts

    async def score(self, weights: Evolving, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        """Each member is one worker's, with its whole batch. So its outcome does not depend on who had it."""
        waiting, outcomes = list(range(len(members)))[::-1], dict[int, Outcome]()
        deaths = [0] * len(members)

        async def work(slot: _WorkerSlot) -> None:
            while waiting:
                index = waiting.pop()
                try:
                    outcomes[index] = await slot.score(weights, members[index], batch)
                except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
                    deaths[index] += 1
                    if deaths[index] == _MOST_DEATHS:
                        raise KnowsvcError(f"{_MOST_DEATHS} workers died on one member: {_cause(error)}") from error
                    notes.print("A worker died. Another takes its place, and its member is scored again.")
                    slot.vacate()
                    waiting.append(index)

        await together(map(work, self._slots))
        return [outcomes[index] for index in range(len(members))]


@asynccontextmanager
async def open_cluster(spec: ReplicaSpec, placement: Placement) -> AsyncIterator[Cluster]:
    _connect(placement)
    slots = []
    try:
        slots = [_WorkerSlot(spec, _resources(spec, placement)) for _ in range(placement.workers)]
        await together(slot.fill() for slot in slots)
        yield Cluster(slots)
    except ray.exceptions.RayError as error:
        raise KnowsvcError(f"A worker failed: {_cause(error)}") from error
    finally:
        for slot in slots:
            slot.vacate()
        ray.shutdown()


def _connect(placement: Placement) -> None:
    options: dict[str, Any] = {"address": placement.ray_address}
    if placement.ray_address is None:
        cpus = max(placement.workers, os.cpu_count() or 1)
        options = {"address": "local", "num_cpus": cpus, "include_dashboard": False, "object_store_memory": 2**27}
    try:
        ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise KnowsvcError(f"Cannot reach Ray at {placement.ray_address}: {_cause(error)}") from error


def _resources(spec: ReplicaSpec, placement: Placement) -> dict[str, int]:
    """A GPU each, or an equal part of the cores. Ray would let a worker that has no place wait for ever."""
    cluster = ray.cluster_resources()
    kind = "GPU" if cluster.get("GPU") and spec.source.settings.device != "cpu" else "CPU"
    if (count := int(cluster.get(kind, 0))) < placement.workers:
        raise KnowsvcError(f"--workers {placement.workers} needs as many {kind}s, and Ray has {count}")
    smallest = min(int(node["Resources"]["CPU"]) for node in ray.nodes() if node["Resources"].get("CPU"))
    per_node = -(-placement.workers * smallest // count)
    return {"num_gpus": 1} if kind == "GPU" else {"num_cpus": max(1, smallest // per_node)}


def _cause(error: BaseException) -> str:
    return str(getattr(error, "cause", None) or error).strip().partition("\n")[0]
