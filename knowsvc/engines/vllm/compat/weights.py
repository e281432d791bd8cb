"""Change the weights that vLLM's workers hold."""

from pathlib import Path
from typing import Any


async def reload(client: Any, folder: Path) -> None:
    """Replace every weight with a checkpoint's. Generation must be paused."""
    await client.collective_rpc("reload_weights", kwargs={"weights_path": str(folder)})
    config = client.vllm_config
    if config.device_config.device_type == "cpu" and config.model_config.hf_config.tie_word_embeddings:
        await client.collective_rpc("knowsvc_repack_head")
