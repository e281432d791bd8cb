"""Apply each job's adapter to that job's tokens alone, inside one packed forward pass."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from knowsvc.engines.layers import last_mlp
from knowsvc.engines.local.job import JobSlice
from knowsvc.engines.lora import Factors, Lora
from knowsvc.errors import ReleaseError


def fitted(adapter: Lora, model: Any) -> Lora:
    """The adapter on the model's device, once it is known to have the model's shapes."""
    modules, layers = dict(model.named_modules()), {}
    for name, (a, b) in adapter.layers.items():
        linear = modules.get(name)
        if not isinstance(linear, torch.nn.Linear):
            raise ReleaseError(f"its adapter is for {name}, which is no linear layer of this model")
        if (a.shape[1:], b.shape) != ((linear.in_features,), (linear.out_features, len(a))):
            raise ReleaseError(f"its adapter has the wrong shape for {name}")
        layers[name] = Factors(a.to(model.device, model.dtype), b.to(model.device, model.dtype))
    return Lora(layers, keeps_cache=adapter.changes_only(last_mlp(model.config)))


@contextmanager
def adapted(model: Any, spans: list[JobSlice]) -> Iterator[None]:
    rows: dict[Lora, list[int]] = defaultdict(list)
    offset = 0
    for job, start, end in spans:
        if job.adapter:
            rows[job.adapter] += range(offset, offset + end - start)
        offset += end - start
    with ExitStack() as hooks:
        for adapter, own in rows.items():
            together = own[-1] - own[0] < len(own)
            index = slice(own[0], own[-1] + 1) if together else torch.tensor(own, device=model.device)
            for name, factors in adapter.layers.items():
                hook = functools.partial(_add, index, factors)
                hooks.enter_context(model.get_submodule(name).register_forward_hook(hook))
        yield


def _add(
    rows: torch.Tensor | slice, factors: Factors, _: object, inputs: tuple[torch.Tensor], output: torch.Tensor
) -> None:
    output[:, rows] += inputs[0][:, rows] @ factors.a.T @ factors.b.T
