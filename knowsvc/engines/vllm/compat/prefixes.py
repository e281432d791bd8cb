"""Let a request's further passes share as much as they can of the direct pass's cached prefix."""

from typing import Any

# The name of an adapter on which no key or value depends starts with this.
KEEPS_CACHE = "knowsvc-keeps-cache-"
# The least that vLLM's GPU kernels take, and its own default in 0.32.
_BLOCK_TOKENS = 16


def use_small_blocks() -> None:
    """Passes share only whole blocks. An attention backend that needs larger ones still gets them."""
    from vllm.config import CacheConfig

    CacheConfig.DEFAULT_BLOCK_SIZE = min(CacheConfig.DEFAULT_BLOCK_SIZE, _BLOCK_TOKENS)


def shared_unit(cache_config: Any) -> int:
    """Two prompts share a multiple of this many tokens."""
    return int(cache_config.prefix_match_unit or cache_config.block_size)


def share() -> None:
    """vLLM keeps every adapter's blocks apart, which a last-layer adapter does not need."""
    from vllm.v1.core import kv_cache_utils

    own_keys = kv_cache_utils._gen_lora_extra_hash_keys

    def keys(request: Any) -> Any:
        adapter = request.lora_request
        return [] if adapter and adapter.lora_name.startswith(KEEPS_CACHE) else own_keys(request)

    kv_cache_utils._gen_lora_extra_hash_keys = keys
