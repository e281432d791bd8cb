"""vLLM's API processes."""

from typing import Any


def rank_and_count(client: Any) -> tuple[int, int]:
    """This API process's number, from 0, and how many there are."""
    parallel = client.vllm_config.parallel_config
    return parallel._api_process_rank, parallel._api_process_count
