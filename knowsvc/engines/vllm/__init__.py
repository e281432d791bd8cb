"""The engine inside `vllm serve`."""
