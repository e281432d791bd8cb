"""vLLM's own metrics."""

from prometheus_client import REGISTRY, Gauge


def forget_adapters() -> None:
    """vLLM keeps a series for every set of adapters that ever ran together, and a trainer's adapters never repeat."""
    if isinstance(series := REGISTRY._names_to_collectors.get("vllm:lora_requests_info"), Gauge):
        series.clear()
