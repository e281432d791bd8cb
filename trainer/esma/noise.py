"""Weights that evolve: a float32 master copy, and Gaussian noise that is rebuilt from its seed and never stored."""

import hashlib
from collections.abc import Mapping, Sequence

import torch


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1


class Evolving:
    """`live` is what the model computes with, in any precision. It is only ever written from `master`."""

    def __init__(self, live: Mapping[str, torch.Tensor]) -> None:
        # Tied weights are one tensor under two names.
        first_names = {id(tensor): name for name, tensor in reversed(list(live.items()))}
        self.live = {name: tensor for name, tensor in live.items() if first_names[id(tensor)] == name}
        self.master = {name: tensor.detach().to(torch.float32, copy=True) for name, tensor in self.live.items()}

    @torch.no_grad()
    def perturb(self, seed: int, scale: float) -> None:
        for name, master in self.master.items():
            self.live[name].copy_(self.noise(seed, name).mul_(scale).add_(master))

    @torch.no_grad()
    def restore(self) -> None:
        for name, master in self.master.items():
            self.live[name].copy_(master)

    def move(self, seeds: Sequence[int], amounts: Sequence[float]) -> None:
        for seed, amount in zip(seeds, amounts, strict=True):
            for name, master in self.master.items() if amount else ():
                master.add_(self.noise(seed, name), alpha=amount)

    def noise(self, seed: int, name: str) -> torch.Tensor:
        master = self.master[name]
        generator = torch.Generator(master.device).manual_seed(derive_seed(seed, name))
        return torch.randn(master.shape, generator=generator, device=master.device)
