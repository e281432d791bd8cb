"""The last layer's MLP at the meta pass's last token. Nothing before it depends on a meta adapter."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from knowsvc import KnowsvcError
from knowsvc.training.cli import phase
from knowsvc.training.model import BatchPasses, Prompts, adapted_layer
from trainer.checkpoint import read_tensors, save_tensors

_BATCH = 64


class Activations(NamedTuple):
    # The input and the output of the layer that the adapter changes.
    inputs: torch.Tensor
    outputs: torch.Tensor
    # The residual stream, before the final norm.
    hidden: torch.Tensor


def dense_layer(network: Any) -> str:
    if (name := adapted_layer(network)) is None:
        raise KnowsvcError("--scope meta needs a dense last layer, and this model has none. Try --scope full")
    return name


async def cached(passes: BatchPasses, prompts: Sequence[Prompts], folder: Path, seconds: float) -> Activations:
    """Of as many of the first prompts as there is time for."""
    deadline = time.monotonic() + seconds
    path, device = folder / "activations.safetensors", passes.network.device
    count, tensors = read_tensors(path)
    if count == len(prompts):
        return Activations(**{name: tensor.to(device, copy=True) for name, tensor in tensors})
    pieces = []
    with phase("Recording activations", len(prompts)) as show:
        for start in range(0, len(prompts), _BATCH):
            pieces.append(await record(passes, prompts[start : start + _BATCH]))
            show(min(start + _BATCH, len(prompts)), "")
            if time.monotonic() > deadline:
                break
    recorded = Activations(*map(torch.cat, zip(*pieces, strict=True)))
    save_tensors(path, recorded._asdict(), len(recorded.inputs))
    return recorded


async def record(passes: BatchPasses, batch: Sequence[Prompts]) -> Activations:
    with _recording(passes.network) as recorded:
        await passes.meta(batch)
    return Activations(*(torch.cat(pieces).clone() for pieces in recorded))


@contextmanager
def _recording(network: Any) -> Iterator[tuple[list[torch.Tensor], ...]]:
    """Of each forward pass, the positions that it was asked to predict from."""
    inputs, outputs, hidden = recorded = tuple[list[torch.Tensor], ...](([], [], []))
    wanted: Any = None
    layer_outputs: list[tuple[torch.Tensor, Any]] = []

    def note_positions(_: object, __: object, options: dict[str, Any]) -> None:
        nonlocal wanted
        count = options["logits_to_keep"]
        wanted = torch.arange(-count, 0) if isinstance(count, int) else count

    def at_layer(_: object, arguments: tuple[torch.Tensor], output: torch.Tensor) -> None:
        inputs.append(arguments[0][0, wanted].float())
        layer_outputs.append((output, wanted))

    def at_norm(_: object, arguments: tuple[torch.Tensor]) -> None:
        # Only by now has a direct adapter's hook added to the layer's output.
        output, positions = layer_outputs.pop()
        outputs.append(output[0, positions].float())
        hidden.append(arguments[0][0, wanted].float())

    with ExitStack() as hooks:
        hooks.enter_context(network.register_forward_pre_hook(note_positions, with_kwargs=True))
        hooks.enter_context(network.get_submodule(dense_layer(network)).register_forward_hook(at_layer))
        hooks.enter_context(network.model.norm.register_forward_pre_hook(at_norm))
        yield recorded
