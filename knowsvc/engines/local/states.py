"""The hidden state from which each token was predicted, for a probe to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from knowsvc.engines.hub import probed_depth
from knowsvc.engines.local.job import Span


def probed_layer(model: Any) -> torch.nn.Module | None:
    layers = getattr(model.get_decoder(), "layers", None)
    return layers[probed_depth(len(layers)) - 1] if layers else None


@contextmanager
def recording(model: Any, spans: list[Span]) -> Iterator[None]:
    """Leave its state on each job that wants one, and predicts in this step."""
    rows, offset = {}, 0
    for span in spans:
        offset += span.end - span.start
        if span.job.wants_state and span.predicting:
            rows[span.job] = offset - 1

    def record(_: object, __: object, output: Any) -> None:
        hidden = output[0] if isinstance(output, tuple) else output
        for job, state in zip(rows, hidden[0, list(rows.values())].float().cpu(), strict=True):
            job.state = state

    if rows and (layer := probed_layer(model)):
        with layer.register_forward_hook(record):
            yield
    else:
        yield
