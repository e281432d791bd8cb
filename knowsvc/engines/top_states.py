"""The states that a reader adapter reads: the first token's, after some of an encoder's top layers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

# Every second layer, from the top. Stored adapters rely on these never changing.
_LAYERS = slice(-1, -8, -2)


@contextmanager
def top_states(network: torch.nn.Module) -> Iterator[list[torch.Tensor]]:
    """A call of the network fills the list. `output_hidden_states` would hold every token of every layer."""
    states: list[torch.Tensor] = []

    def keep(layer: object, inputs: object, output: torch.Tensor | tuple[torch.Tensor, ...]) -> None:
        states.append((output[0] if isinstance(output, tuple) else output)[:, 0].clone())

    stacks = (list(each) for each in network.modules() if isinstance(each, torch.nn.ModuleList))
    with ExitStack() as hooks:
        for layer in max(stacks, key=len, default=[])[_LAYERS]:
            hooks.enter_context(layer.register_forward_hook(keep))
        yield states
