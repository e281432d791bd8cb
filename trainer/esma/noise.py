"""Weights that evolve: a float32 master copy, and Gaussian noise that is rebuilt from its seed and never stored.

Drawing a normal number takes several times as long as adding it, and a GPU draws others than a CPU does. So the noise
of a large tensor is read from one fixed table, at offsets that the seed picks (Salimans et al., arXiv:1703.03864).
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch

from trainer.seeds import derive_seed

_DRAWN_UP_TO = 2**17
_TABLE = 2**24
_CHUNK = 2**21


class Move(NamedTuple):
    """So much of one seed's noise: a member's distance from the master, or a part of an update."""

    seed: int
    amount: float


class Evolving:
    """`live` is what the model computes with, in any precision. It is only ever written from `master`.

    With `in_place`, float32 weights are their own master, and are not for `perturb`.
    """

    def __init__(self, live: Mapping[str, torch.Tensor], *, in_place: bool = False) -> None:
        # Tied weights are one tensor under two names.
        first_names = {id(tensor): name for name, tensor in reversed(list(live.items()))}
        self.live = {name: tensor for name, tensor in live.items() if first_names[id(tensor)] == name}
        self.master = {
            name: tensor.detach().to(torch.float32, copy=not in_place).contiguous()
            for name, tensor in self.live.items()
        }
        # Every update so far. From the same start, they rebuild the master anywhere.
        self.moves: list[Move] = []

    @torch.no_grad()
    def perturb(self, member: Move) -> None:
        for name, live in self.live.items():
            if live.is_contiguous():
                self._add(name, member, live)
            else:
                live.copy_(self.perturbed(name, member))

    def perturbed(self, name: str, member: Move, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return self._add(name, member, torch.empty_like(self.master[name], dtype=dtype))

    @torch.no_grad()
    def restore(self) -> None:
        for name, master in self.master.items():
            self.live[name].copy_(master)

    def move(self, moves: Sequence[Move]) -> None:
        moves = [move for move in moves if move.amount]
        for name, master in self.master.items():
            for move in moves:
                self._add(name, move, master)
        self.moves += moves

    def sample(self) -> list[float]:
        """A few numbers that are equal wherever the master and its noise are."""
        name = max(sorted(self.master), key=lambda name: self.master[name].numel())
        values = self.perturbed(name, Move(0, 1e-3)).flatten()
        return list(values[:: len(values) // 16 + 1].tolist())

    def _add(self, name: str, move: Move, out: torch.Tensor) -> torch.Tensor:
        master, target = self.master[name].view(-1), out.view(-1)
        for start, noise in _noise(derive_seed(move.seed, name), len(master), master.device):
            part = slice(start, start + len(noise))
            torch.add(master[part], noise, alpha=move.amount, out=target[part])
        return out


def _noise(seed: int, count: int, device: torch.device) -> Iterator[tuple[int, torch.Tensor]]:
    if count <= _DRAWN_UP_TO:
        yield 0, torch.randn(count, generator=torch.Generator().manual_seed(seed)).to(device)
        return
    for start in range(0, count, _CHUNK):
        offset = derive_seed(seed, start) % (_TABLE - _CHUNK)
        yield start, _table(device)[offset : offset + min(_CHUNK, count - start)]


@functools.cache
def _table(device: torch.device) -> torch.Tensor:
    return torch.randn(_TABLE, generator=torch.Generator().manual_seed(0)).to(device)
