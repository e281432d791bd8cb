"""The hidden state from which each token was predicted, for a probe to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from knowsvc.engines.layers import probed_depth
from knowsvc.engines.local.job import Span


def probed_layer(model: Any) -> torch.nn.Module | None:
    layers = getattr(model.get_decoder(), "layers", None)
    return layers[probed_depth(len(layers)) - 1] if layers else None


@torch.inference_mode()
def gives_states(model: Any) -> bool:
    """Some architectures pass several streams from layer to layer, and so have no one state for a token."""
    if (layer := probed_layer(model)) is None:
        return False
    shapes = []
    with layer.register_forward_hook(lambda _, __, output: shapes.append(_hidden(output).shape[:-1])):
        model(input_ids=torch.tensor([[11, 12, 13]], device=model.device), use_cache=False)
    return shapes == [(1, 3)]


@contextmanager
def recording(model: Any, spans: list[Span]) -> Iterator[None]:
    """Leave its state on each job that wants one, and predicts in this step."""
    rows, offset = {}, 0
    for span in spans:
        offset += span.end - span.start
        if span.job.wants_state and span.predicting:
            rows[span.job] = offset - 1

    def record(_: object, __: object, output: Any) -> None:
        for job, state in zip(rows, _hidden(output)[0, list(rows.values())].float().cpu(), strict=True):
            job.state = state

    if rows and (layer := probed_layer(model)):
        with layer.register_forward_hook(record):
            yield
    else:
        yield


def _hidden(output: torch.Tensor | tuple[torch.Tensor, ...]) -> torch.Tensor:
    return output[0] if isinstance(output, tuple) else output
