"""Ask vLLM's workers what became of an adapter. vLLM loads one whose names match no layer, and applies nothing."""

from typing import Any

UNMATCHED = "knowsvc_unmatched_layers"


def install() -> None:
    from vllm.v1.worker.worker_base import WorkerBase

    setattr(WorkerBase, UNMATCHED, _unmatched_layers)


def _unmatched_layers(worker: Any, adapter_id: int) -> list[str]:
    manager = worker.model_runner.lora_manager._adapter_manager
    return sorted(manager.get_adapter(adapter_id).loras.keys() - manager.modules.keys())
