"""The worker that vLLM would choose for this machine."""

from importlib.util import find_spec


def default_worker() -> str | None:
    """Its dotted name, or `None` where `StateWorker` cannot stand in for it."""
    from vllm.platforms import current_platform

    if current_platform.is_cpu():
        module, name = "vllm.v1.worker.cpu_worker", "CPUWorker"
    elif current_platform.is_cuda_alike():
        module, name = "vllm.v1.worker.gpu_worker", "Worker"
    else:
        return None
    try:
        return f"{module}.{name}" if find_spec(module) else None
    except ModuleNotFoundError:
        return None
