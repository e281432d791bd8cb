"""The HTTP surface, alone or inside `vllm serve`."""
