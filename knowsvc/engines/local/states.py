"""The hidden states from which each token was predicted, for a probe to read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from knowsvc.engines.base import ServedModel
from knowsvc.engines.layers import state_depths
from knowsvc.engines.local.job import JobSlice, Projection


@torch.inference_mode()
def describe_states(described: ServedModel, model: Any) -> ServedModel:
    """Some architectures pass several streams from layer to layer, and so have no one state for a token."""
    stateless = described.without_states("This architecture has no single hidden state for a token; most others do.")
    if not (layers := len(_layers(model))):
        return stateless
    with _layer_outputs(model, slice(None)) as outputs:
        model(input_ids=torch.tensor([[11, 12, 13]], device=model.device), use_cache=False)
    depths = state_depths(layers)
    if [output.shape[:-1] for output in outputs] != [(3,)] * len(depths) or len({each.shape for each in outputs}) > 1:
        return stateless
    return described.with_states(layers, width=outputs[0].shape[1])


@contextmanager
def recording(model: Any, spans: list[JobSlice]) -> Iterator[None]:
    """Leave on each job that has a projection one row of states for each position at which it predicts."""
    grouped: dict[Projection, list[tuple[JobSlice, range]]] = defaultdict(list)
    offset = 0
    for span in spans:
        offset += span.end - span.start
        if span.job.projection and span.predicting:
            grouped[span.job.projection].append((span, range(offset - len(span.predicting), offset)))
    if not grouped:
        yield
        return
    rows = [row for group in grouped.values() for _, own in group for row in own]
    with _layer_outputs(model, torch.tensor(rows, device=model.device)) as outputs:
        yield
    sizes = [[len(own) for _, own in group] for group in grouped.values()]
    parts = torch.stack(outputs, dim=1).float().split([sum(each) for each in sizes])
    for (projection, group), states, each in zip(grouped.items(), parts, sizes, strict=True):
        read = states if projection.matrix is None else states.flatten(1) @ projection.matrix
        for (span, _), own in zip(group, read.cpu().split(each), strict=True):
            span.job.states = own.numpy().copy()  # A view would keep the whole step's rows alive.


@contextmanager
def _layer_outputs(model: Any, rows: torch.Tensor | slice) -> Iterator[list[torch.Tensor]]:
    """The list fills with these rows of the states at each depth, as the model runs."""
    layers, outputs = _layers(model), []

    def keep(_: object, __: object, output: Any) -> None:
        outputs.append((output[0] if isinstance(output, tuple) else output)[0, rows])

    with ExitStack() as hooks:
        for depth in state_depths(len(layers)):
            hooks.enter_context(layers[depth - 1].register_forward_hook(keep))
        yield outputs


def _layers(model: Any) -> Any:
    return getattr(model.get_decoder(), "layers", None) or ()
