"""Load a transformers chat model, and read from it what the engine needs."""

import functools
import os
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from knowsvc.engines.hub import explained, load_tokenizer
from knowsvc.errors import ReleaseError
from knowsvc.settings import Settings

_FEW_ROWS = range(4, 17)


def load(settings: Settings) -> tuple[Any, Any]:
    """The model on its device, and its tokenizer."""
    tokenizer = load_tokenizer(settings.model)
    with explained(settings.model):
        # Most CPUs have no fast bfloat16; elsewhere "auto" is the checkpoint's own type.
        on_cpu = choose_device(settings.device).type == "cpu"
        dtype = "float32" if settings.dtype == "auto" and on_cpu else settings.dtype
        return placed(AutoModelForCausalLM.from_pretrained(settings.model, dtype=dtype), settings.device), tokenizer


def placed(model: Any, device: str) -> Any:
    """The model on that device, ready to run."""
    model = model.to(choose_device(device)).eval()
    for module in model.modules() if model.device.type == "cpu" else ():
        if type(module) is torch.nn.Linear:
            module.__class__ = _CpuLinear
    return model


def read_weights(model: Any, folder: Path) -> dict[str, torch.Tensor]:
    """A checkpoint's tensors under the model's own names, which are not always the checkpoint's."""
    try:
        other, found = AutoModelForCausalLM.from_pretrained(
            folder, config=model.config, dtype=model.dtype, output_loading_info=True
        )
    except Exception as error:
        raise ReleaseError(f"its weights do not load: {error}") from error
    if missing := found["missing_keys"]:
        raise ReleaseError(f"its weights lack {min(missing)}")
    weights: dict[str, torch.Tensor] = other.state_dict()
    return weights


def bytes_per_token(model: Any) -> int:
    """What one token's keys and values take."""
    config = model.config.get_text_config()
    query_heads = getattr(config, "num_attention_heads", 1)
    heads = getattr(config, "num_key_value_heads", None) or query_heads
    head_size = getattr(config, "head_dim", None) or config.hidden_size // query_heads
    return int(2 * config.num_hidden_layers * heads * head_size * model.dtype.itemsize)


def end_tokens(model: Any, tokenizer: Any) -> set[int]:
    configured = model.generation_config.eos_token_id
    return {*(configured if isinstance(configured, list) else [configured]), tokenizer.eos_token_id} - {None}


def linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """On AMD's processors oneDNN is up to twice as fast as MKL, which torch picks for float32. It has no gradient."""
    needs_gradient = torch.is_grad_enabled() and (inputs.requires_grad or weight.requires_grad)
    if needs_gradient or not inputs.numel() or weight.dtype != torch.float32 or not _has_onednn():
        return torch.nn.functional.linear(inputs, weight, bias)
    product: Callable[..., torch.Tensor] = torch.ops.mkldnn._linear_pointwise
    if inputs.shape[:-1].numel() not in _FEW_ROWS:
        return product(inputs, weight, bias, "none", [], "")
    # It repacks its second factor at every call, so that had better be the small one.
    output = product(weight, inputs.reshape(-1, inputs.shape[-1]), None, "none", [], "").T.contiguous()
    return (output if bias is None else output.add_(bias)).view(*inputs.shape[:-1], -1)


class _CpuLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return linear(input, self.weight, self.bias)


@functools.cache
def _has_onednn() -> bool:
    # It compiles a kernel for each number of rows, and by default keeps a thousand of them, in each of two caches.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    return platform.machine() in ("x86_64", "AMD64") and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def choose_device(name: str) -> torch.device:
    if name != "auto":
        return torch.device(name)
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
