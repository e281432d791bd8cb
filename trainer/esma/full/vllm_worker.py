"""What vLLM mixes into its worker, so that noise is added where the weights are. It is imported before they load."""

from knowsvc.training.vllm import dtype_and_device, keep_weights_writable, write_weights
from trainer.esma.full.replica import host_copy
from trainer.esma.noise import Evolving, Move


class Evolver:
    """A worker extension that holds a master, and writes each member from it into the model."""

    def knowsvc_hold_master(self, folder: str) -> None:
        dtype, device = dtype_and_device(self)
        network = host_copy(folder, dtype)
        on_device = {name: weight.data.to(device) for name, weight in network.named_parameters()}
        self._knowsvc_weights = Evolving(on_device, in_place=True)

    def knowsvc_move(self, moves: list[tuple[int, float]]) -> None:
        self._knowsvc_weights.move(list(map(Move._make, moves)))

    def knowsvc_sample(self) -> list[float]:
        return self._knowsvc_weights.sample()

    def knowsvc_perturb(self, seed: int, amount: float) -> None:
        weights, (dtype, _) = self._knowsvc_weights, dtype_and_device(self)
        # vLLM's loader warns of each tensor that it has to cast.
        perturbed = ((name, weights.perturbed(name, Move(seed, amount), dtype)) for name in weights.master)
        if missed := write_weights(self, perturbed):
            raise RuntimeError(f"noise would miss {min(missed)}: train this model with --engine local")


keep_weights_writable()
