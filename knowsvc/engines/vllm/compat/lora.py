"""Load an adapter in vLLM's workers, and check it. vLLM loads one whose names match no layer, and applies nothing."""

from typing import Any

LOAD = "knowsvc_load_adapter"


def install() -> None:
    from vllm.v1.worker.worker_base import WorkerBase

    setattr(WorkerBase, LOAD, _load)


def _load(worker: Any, name: str, number: int, path: str) -> list[str]:
    """The adapter's layers that match none. Between two calls to a worker, other requests could evict it."""
    from vllm.lora.request import LoRARequest

    worker.add_lora(LoRARequest(lora_name=name, lora_int_id=number, lora_path=path))
    manager = worker.model_runner.lora_manager._adapter_manager
    return sorted(manager.get_adapter(number).loras.keys() - manager.modules.keys())
