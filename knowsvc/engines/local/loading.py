"""Load a transformers chat model, and read from it what the engine needs."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM

from knowsvc.engines.hub import explained, load_tokenizer
from knowsvc.settings import Settings


def load(settings: Settings) -> tuple[Any, Any]:
    """The model on its device, and its tokenizer."""
    tokenizer = load_tokenizer(settings.model)
    with explained(settings.model):
        device = _device(settings.device)
        # Most CPUs have no fast bfloat16; elsewhere "auto" is the checkpoint's own type.
        dtype = "float32" if settings.dtype == "auto" and device.type == "cpu" else settings.dtype
        model = AutoModelForCausalLM.from_pretrained(settings.model, dtype=dtype).to(device).eval()
    has_mkl = torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
    if device.type == "cpu" and model.dtype == torch.float32 and has_mkl:
        for module in model.modules():
            if type(module) is torch.nn.Linear:
                module.__class__ = _WeightFirstLinear
    return model, tokenizer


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


class _WeightFirstLinear(torch.nn.Linear):
    """For the few rows of a decoding step, MKL computes `W @ x.T` about twice as fast as `x @ W.T`."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        output = (self.weight @ input.reshape(-1, self.in_features).T).T.contiguous()
        if self.bias is not None:
            output += self.bias
        return output.view(*input.shape[:-1], self.out_features)


def _device(name: str) -> torch.device:
    if name != "auto":
        return torch.device(name)
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
