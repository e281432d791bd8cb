"""The name that vLLM's `--scheduler-cls` takes."""

from knowsvc.engines.vllm.compat.scheduler import create

__all__ = ["create"]
