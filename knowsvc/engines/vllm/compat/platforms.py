"""The worker that vLLM would choose for this machine."""

from importlib.util import find_spec

CPU_WORKER = "vllm.v1.worker.cpu_worker.CPUWorker"
_GPU_WORKER = "vllm.v1.worker.gpu_worker.Worker"


def default_worker() -> str | None:
    """Its dotted name, or `None` where `StateWorker` cannot stand in for it."""
    from vllm.platforms import current_platform

    if not (current_platform.is_cpu() or current_platform.is_cuda_alike()):
        return None
    worker = CPU_WORKER if current_platform.is_cpu() else _GPU_WORKER
    try:
        return worker if find_spec(worker.rpartition(".")[0]) else None
    except ModuleNotFoundError:
        return None
