"""The `vllm serve` flags that let a meta adapter swap in. Nothing here imports vLLM."""

from knowsvc.engines.hub import last_mlp

# Dense models that vLLM runs with adapters. With any that it cannot, --enable-lora would stop the start.
_ADAPTABLE = {"gemma", "gemma2", "gemma3_text", "granite", "llama", "mistral", "phi3", "qwen2", "qwen3"}


def adapter_flags(model: str, given: list[str]) -> list[str]:
    """None where the operator has said anything about adapters, such as --no-enable-lora."""
    options = (argument.partition("=")[0] for argument in given if argument.startswith("--"))
    if any("lora" in option for option in options) or not (layer := _adapted_layer(model)):
        return []
    # One slot for the active release and one for the next. Adapters on every layer would double the cost.
    return ["--lora-target-modules", layer, "--enable-lora", "--max-loras", "2", "--max-lora-rank", "8"]


def _adapted_layer(model: str) -> str | None:
    from transformers import AutoConfig

    try:
        config = AutoConfig.from_pretrained(model, trust_remote_code=False)
    except (OSError, ValueError):
        return None  # vLLM may still know how to load it.
    return f"{last_mlp(config)}.down_proj" if config.model_type in _ADAPTABLE else None
