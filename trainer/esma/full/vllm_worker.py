"""What vLLM mixes into its worker, so that noise is added where the weights are. It is imported before they load."""

from typing import Any

import torch

from knowsvc.training.vllm import keep_weights_writable
from trainer.esma.full.replica import host_copy
from trainer.esma.noise import Evolving, Move


class Evolver:
    """A worker extension that holds a master, and writes each member from it into the model."""

    # The worker sets these.
    model_config: Any
    device: Any

    def knowsvc_hold_master(self, folder: str) -> None:
        network = host_copy(folder, self.model_config.dtype)
        on_device = {name: weight.data.to(self.device) for name, weight in network.named_parameters()}
        self._knowsvc_weights = Evolving(on_device, in_place=True)

    def knowsvc_move(self, moves: list[tuple[int, float]]) -> None:
        self._knowsvc_weights.move(list(map(Move._make, moves)))

    def knowsvc_sample(self) -> list[float]:
        return self._knowsvc_weights.sample()

    @torch.no_grad()
    def knowsvc_perturb(self, seed: int, amount: float) -> None:
        """Through vLLM's own loader, which knows what it fused and sharded, and copies into the live tensors."""
        weights, model = self._knowsvc_weights, self.get_model()  # type: ignore[attr-defined]
        loaded = model.load_weights((name, weights.perturbed(name, Move(seed, amount))) for name in weights.master)
        if missed := {name for name, _ in model.named_parameters()} - set(loaded or ()):
            raise RuntimeError(f"noise would miss {min(missed)}: train this model with --engine local")


keep_weights_writable()
