"""The name that vLLM's `--worker-cls` takes."""

from knowsvc.engines.vllm.compat.state_worker import StateWorker

__all__ = ["StateWorker"]
