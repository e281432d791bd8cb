"""`--scope adapter`: each member is a low-rank adapter for both passes, which the serving engine scores.

The adapter's first factor is fixed and random, and its second evolves. So a member is the master plus noise, exactly.
"""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch

from knowsvc import KnowsvcError
from knowsvc.training.data import MetaReadout, Outcome, Question, together
from knowsvc.training.model import Factors, Lora
from knowsvc.training.service import Evaluator
from trainer.esma.noise import Evolving, Move
from trainer.seeds import derive_seed

RANK = 4
# The layers that write into the residual stream.
_LAYERS = ("self_attn.o_proj", "mlp.down_proj")
# Questions of one member in flight. With fewer, more members share each step; with more, fewer slots are needed.
_PER_MEMBER = 32


class AdapterScope:
    def __init__(
        self, evaluator: Evaluator, questions: Sequence[Question], start: Lora, slots: int, readout: MetaReadout | None
    ) -> None:
        self._readout = readout
        self._evaluator = evaluator
        self._questions = questions
        self._slots = asyncio.Semaphore(slots)
        self._first, second = {}, {}
        for name, (a, b) in start.layers.items():
            # Scaled so that noise of σ on the second factor is noise of σ on each weight, as in `--scope full`.
            scale = (a.shape[1] / len(a)) ** 0.5 / a.float().norm(dim=1).clamp(min=1e-12)
            self._first[name], second[name] = a.float() * scale[:, None], b.float() / scale
        self.weights = Evolving(second, in_place=True)

    @classmethod
    async def open(
        cls, evaluator: Evaluator, questions: Sequence[Question], seed: int, readout: MetaReadout | None = None
    ) -> Self:
        """The scope goes on from the active release's adapter, and from its meta readout unless one is given."""
        session = evaluator.session
        start = session.parent.direct_adapter() or blank_adapter(session.parent.source.skeleton(), seed)
        return cls(evaluator, questions, start, await session.member_slots(), readout)

    def __len__(self) -> int:
        return len(self._questions)

    async def score(self, members: Sequence[Move], batch: Sequence[int]) -> list[Outcome]:
        return await together(self._score(member, batch) for member in members)

    def save(self, folder: Path, member: Move | None = None) -> None:
        weights = self.weights
        second = {name: weights.perturbed(name, member) for name in self._first} if member else weights.master
        adapter = Lora({name: Factors(a, second[name]) for name, a in self._first.items()})
        self._evaluator.session.parent.write_direct_adapter(folder, adapter, readout=self._readout)

    async def _score(self, member: Move, batch: Sequence[int]) -> Outcome:
        async with self._slots:
            with tempfile.TemporaryDirectory() as files:
                self.save(Path(files), member)
                async with self._evaluator.session.member(Path(files)) as client:
                    return await self._evaluator.outcome(client, [self._questions[at] for at in batch], _PER_MEMBER)


def blank_adapter(network: torch.nn.Module, seed: int) -> Lora:
    """An adapter that changes nothing yet."""
    layers = {}
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.Linear) and name.endswith(_LAYERS):
            generator = torch.Generator().manual_seed(derive_seed(seed, "first factor", name))
            first = torch.randn(RANK, module.in_features, generator=generator)
            layers[name] = Factors(first, torch.zeros(module.out_features, RANK))
    if not layers:
        raise KnowsvcError(f"--scope adapter needs layers named {' or '.join(_LAYERS)}, and this model has none")
    return Lora(layers)
