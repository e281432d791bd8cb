"""`--scope adapter`: each member is a low-rank adapter for both passes, which the serving engine scores.

The adapter's first factor is fixed and random, and its second evolves. So a member is the master plus noise, exactly.
"""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch

from knowsvc.engines.lora import Factors, Lora
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.runner import together
from knowsvc.releases.format import DIRECT_ADAPTER, STATED_CONFIDENCE
from trainer import memory
from trainer.esma.noise import Evolving, Move
from trainer.esma.rewards import Outcome
from trainer.examiner import Examiner
from trainer.seeds import derive_seed

RANK = 4
# The layers that write into the residual stream.
_LAYERS = ("self_attn.o_proj", "mlp.down_proj")
# Questions of one member in flight. With fewer, more members share each step; with more, fewer slots are needed.
_PER_MEMBER = 32


class AdapterScope:
    def __init__(self, examiner: Examiner, questions: Sequence[Question], start: Lora, slots: int) -> None:
        self._examiner = examiner
        self._questions = questions
        self._slots = asyncio.Semaphore(slots)
        self._first, second = {}, {}
        for name, (a, b) in start.layers.items():
            # Scaled so that noise of σ on the second factor is noise of σ on each weight, as in `--scope full`.
            scale = (a.shape[1] / len(a)) ** 0.5 / a.float().norm(dim=1).clamp(min=1e-12)
            self._first[name], second[name] = a.float() * scale[:, None], b.float() / scale
        self.weights = Evolving(second, in_place=True)

    @classmethod
    async def open(cls, examiner: Examiner, questions: Sequence[Question], seed: int) -> Self:
        """It goes on from the active release's adapter, if that has one."""
        bench = examiner.bench
        if bench.parent and DIRECT_ADAPTER in bench.parent.manifest.parts:
            start = Lora.read(bench.parent.model_folder / DIRECT_ADAPTER)
        else:
            start = blank_adapter(bench.model.name, seed)
        return cls(examiner, questions, start, (await (await bench.host()).training_room())["members"])

    def __len__(self) -> int:
        return len(self._questions)

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        return await together(self._score(member, batch) for member in members)

    def save(self, folder: Path, member: Move | None = None) -> None:
        bench, weights = self._examiner.bench, self.weights
        second = {name: weights.perturbed(name, member) for name in self._first} if member else weights.master
        Lora({name: Factors(a, second[name]) for name, a in self._first.items()}).write(
            folder / DIRECT_ADAPTER, bench.model.name
        )
        if bench.parent:
            bench.parent.copy_parts(folder, STATED_CONFIDENCE)

    async def _score(self, member: Move, batch: Sequence[int]) -> Outcome:
        examiner, places = self._examiner, asyncio.Semaphore(_PER_MEMBER)

        async def ask(asker: Asker, index: int) -> tuple[bool, float]:
            async with places:
                row = await asker.ask(self._questions[index], key="", release="")
            return row.correct, row.signals.get("meta_yes", 0.0)

        async with self._slots:
            with tempfile.TemporaryDirectory() as files:
                self.save(Path(files), member)
                async with examiner.bench.member(Path(files)) as client:
                    asker = Asker(client, examiner.plan, examiner.grader)
                    results = await together(ask(asker, index) for index in batch)
        return Outcome(*map(np.array, zip(*results, strict=True)))


def blank_adapter(model: str, seed: int) -> Lora:
    """One that changes nothing yet."""
    layers = {}
    for name, module in memory.skeleton(model).named_modules():
        if isinstance(module, torch.nn.Linear) and name.endswith(_LAYERS):
            generator = torch.Generator().manual_seed(derive_seed(seed, "first factor", name))
            first = torch.randn(RANK, module.in_features, generator=generator)
            layers[name] = Factors(first, torch.zeros(module.out_features, RANK))
    if not layers:
        raise KnowsvcError(f"--scope adapter needs layers named {' or '.join(_LAYERS)}, and this model has none")
    return Lora(layers)
