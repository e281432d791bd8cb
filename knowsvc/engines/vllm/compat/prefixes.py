"""Let a last-layer adapter share the direct pass's cached prefix. vLLM keeps every adapter's blocks apart."""

from typing import Any

# The name of an adapter on which no key or value depends starts with this.
KEEPS_CACHE = "knowsvc-keeps-cache-"


def share() -> None:
    from vllm.v1.core import kv_cache_utils

    own_keys = kv_cache_utils._gen_lora_extra_hash_keys

    def keys(request: Any) -> Any:
        adapter = request.lora_request
        return [] if adapter and adapter.lora_name.startswith(KEEPS_CACHE) else own_keys(request)

    kv_cache_utils._gen_lora_extra_hash_keys = keys
