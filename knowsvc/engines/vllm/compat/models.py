"""What vLLM's own class for a model can do, asked before vLLM starts."""

from typing import Any


def adapter_names(config: Any, layer: str) -> list[str]:
    """The names of a transformers layer, there and in vLLM. There are none where vLLM runs it without adapters."""
    from vllm.model_executor.models.interfaces import supports_lora
    from vllm.model_executor.models.registry import ModelRegistry

    known = (ModelRegistry.models.get(name) for name in config.architectures or ())
    # Any other model runs on vLLM's Transformers backend, which has adapters.
    if (registered := next(filter(None, known), None)) is None:
        return [layer]
    if not supports_lora(model := registered.load_model_cls()):
        return []
    mapper = getattr(model, "hf_to_vllm_mapper", None)
    return list(dict.fromkeys([layer, *(mapper.apply_list([layer]) if mapper else ())]))
