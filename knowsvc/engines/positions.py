"""DeBERTa projects its 512 relative positions in every layer of every call, though they never change.

On a CPU that is a third of the time for a claim. Here each layer keeps its two projections.
"""

from typing import Any

import torch


class _Keeping(torch.nn.Module):
    """A linear layer that knows its output for the positions."""

    def __init__(self, layer: torch.nn.Module, positions: torch.Tensor) -> None:
        super().__init__()
        self.layer = layer
        self._positions, self._output = positions, layer(positions)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        is_positions = inputs.data_ptr() == self._positions.data_ptr() and inputs.shape == self._positions.shape
        output: torch.Tensor = self._output if is_positions else self.layer(inputs)
        return output


@torch.no_grad()
def keep_projections(network: Any) -> None:
    """Its weights and its device must be final. A model of another architecture is left as it is."""
    if network.config.model_type != "deberta-v2" or not getattr(network.config, "share_att_key", False):
        return
    encoder = network.deberta.encoder
    positions = encoder.get_rel_embedding()
    encoder.get_rel_embedding = lambda: positions
    for layer in encoder.layer:
        attention = layer.attention.self
        attention.query_proj = _Keeping(attention.query_proj, positions[None])
        attention.key_proj = _Keeping(attention.key_proj, positions[None])
