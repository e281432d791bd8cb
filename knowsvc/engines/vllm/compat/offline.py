"""The inside of a vLLM that a trainer starts for itself, and whose weights it changes in place."""

import sys
from collections.abc import Iterable
from typing import Any

import torch
from vllm.platforms import current_platform

from knowsvc.engines.local.loading import linear


def keep_weights_writable() -> None:
    """Call it in a worker before the weights load. On a CPU, vLLM would compute with packed copies of them."""

    def leave_unpacked(layer: Any, remove_weight: bool) -> None:
        layer.cpu_linear = linear

    if current_platform.is_cpu():
        import vllm.model_executor.layers.vocab_parallel_embedding  # noqa: F401

        for name in ("utils", "vocab_parallel_embedding"):
            vars(sys.modules[f"vllm.model_executor.layers.{name}"])["dispatch_cpu_unquantized_gemm"] = leave_unpacked


def dtype_and_device(worker: Any) -> tuple[torch.dtype, torch.device]:
    return worker.model_config.dtype, worker.device


@torch.no_grad()
def write_weights(worker: Any, weights: Iterable[tuple[str, torch.Tensor]]) -> set[str]:
    """Copy a checkpoint's weights into the live tensors, and return the names of the parameters that got none.

    vLLM's own loader does it, since that knows what it fused and sharded.
    """
    model = worker.get_model()
    loaded = model.load_weights(weights)
    return {name for name, _ in model.named_parameters()} - set(loaded or ())


def shut_down(llm: Any) -> None:
    llm.llm_engine.engine_core.shutdown()
