"""Make sure that a trainer's copy of the model fits on the GPU beside the server's."""

import gc
import math
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from knowsvc.engines.hub import explained
from knowsvc.engines.local.loading import choose_device
from knowsvc.errors import KnowsvcError
from knowsvc.settings import Settings

GIB = 2**30
# For activations, the noise table and the runtime.
WORKING_BYTES = 2 * GIB


def collect() -> None:
    """Hand back what a dropped copy of the model held."""
    gc.unfreeze()  # vLLM freezes all that exists when it starts.
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def skeleton(source: str) -> Any:
    """The model's modules and shapes, with no weights."""
    with explained(source), torch.device("meta"):
        return AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(source))


def check_gpu(settings: Settings, extra_bytes_per_weight: int, extra_share: float = 0) -> None:
    """Before a copy of the model is loaded, with so much beside each of its weights, and of the whole GPU."""
    if (device := choose_device(settings.device)).type == "cuda":
        network = skeleton(settings.model)
        size = network.dtype.itemsize if settings.dtype == "auto" else getattr(torch, settings.dtype).itemsize
        weights = network.num_parameters() * (size + extra_bytes_per_weight)
        free, total = torch.cuda.mem_get_info(device)
        check_room(weights + int(settings.kv_cache_gib * GIB + extra_share * total) + WORKING_BYTES, free, total)


def check_room(needed: int, free: int, total: int) -> None:
    if needed <= free:
        return
    remedies = ["use --scope adapter, which needs no second copy", "pick another GPU with CUDA_VISIBLE_DEVICES"]
    if (left := math.floor(100 * (total - needed) / total) / 100) >= 0.1:
        remedies.insert(0, f"start vLLM with --gpu-memory-utilization {left:g} or less")
    raise KnowsvcError(
        f"The trainer needs about {needed / GIB:.1f} GiB on the GPU, and {free / GIB:.1f} of {total / GIB:.1f} are "
        f"free. Either {', or '.join(remedies)}, or lower KNOWSVC_KV_CACHE_GIB"
    )
