"""The `vllm serve` flags for adapters, for training beside requests and for states. Nothing here imports vLLM."""

from knowsvc.engines.hub import last_mlp
from knowsvc.engines.vllm.states import WORKER
from knowsvc.settings import Settings

# A direct and a meta adapter each, for the active release and the next.
RELEASE_SLOTS = 4
SCHEDULER = "knowsvc.engines.vllm.scheduler.create"
# Dense models that vLLM runs with adapters. With any that it cannot, --enable-lora would stop the start.
_ADAPTABLE = {"gemma", "gemma2", "gemma3_text", "granite", "llama", "mistral", "phi3", "qwen2", "qwen3"}


def adapter_flags(settings: Settings, given: list[str]) -> list[str]:
    """They come before the operator's own, and of two flags with one name the last counts."""
    if settings.adapters == "all":
        sizes = ["--max-loras", str(RELEASE_SLOTS + settings.training_members), "--max-lora-rank", "16"]
        return ["--enable-lora", *sizes, "--scheduling-policy", "priority", "--scheduler-cls", SCHEDULER]
    options = (argument.partition("=")[0] for argument in given if argument.startswith("--"))
    if any("lora" in option for option in options) or not (layer := _adapted_layer(settings.model)):
        return []
    return ["--lora-target-modules", layer, "--enable-lora", "--max-loras", "2", "--max-lora-rank", "8"]


def state_flags(settings: Settings) -> list[str]:
    """The second only gives the model with its further output a place of its own in vLLM's compilation cache."""
    flags = ["--worker-cls", WORKER, "--additional-config", '{"knowsvc_states": true}']
    return flags if settings.hidden_states else []


def _adapted_layer(model: str) -> str | None:
    from transformers import AutoConfig

    try:
        config = AutoConfig.from_pretrained(model, trust_remote_code=False)
    except (OSError, ValueError):
        return None  # vLLM may still know how to load it.
    return f"{last_mlp(config)}.down_proj" if config.model_type in _ADAPTABLE else None
