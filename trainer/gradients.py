"""What the trainers that take a gradient share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence


@contextmanager
def differentiable(network: Any) -> Iterator[Any]:
    """Run an engine's model as plain transformers does. The engine must be idle meanwhile."""
    engines_own = network.config._attn_implementation
    network.set_attn_implementation("eager")
    try:
        with torch.enable_grad():
            yield network
    finally:
        network.set_attn_implementation(engines_own)


def make_adam(weights: Mapping[str, torch.Tensor], rate: float) -> tuple[torch.optim.Adam, dict[str, torch.Tensor]]:
    """Adam with its state made before its first step, as named tensors: those are what a checkpoint saves and fills."""
    # Fused, its step counts may live on the GPU. Otherwise accelerate would replace them with copies there.
    adam = torch.optim.Adam(weights.values(), rate, fused=next(iter(weights.values())).is_cuda or None)
    named: dict[str, torch.Tensor] = {}
    for name, weight in weights.items():
        moments = {moment: torch.zeros_like(weight) for moment in ("exp_avg", "exp_avg_sq")}
        adam.state[weight] = state = moments | {"step": torch.zeros((), device=weight.device)}
        named |= {f"{name}:{key}": tensor for key, tensor in state.items()}
    return adam, named


def padded(sequences: Sequence[Sequence[int]], device: torch.device, filler: int = 0) -> torch.Tensor:
    """On the right, where a causal model needs no mask."""
    return pad_sequence([torch.tensor(s) for s in sequences], batch_first=True, padding_value=filler).to(device)


def last_logprobs(network: Any, prompts: Sequence[list[int]]) -> torch.Tensor:
    ends, position = torch.tensor([len(p) - 1 for p in prompts], device=network.device).unique(return_inverse=True)
    logits: torch.Tensor = network(padded(prompts, network.device), logits_to_keep=ends, use_cache=False).logits
    return logits[torch.arange(len(prompts)), position].float().log_softmax(-1)
