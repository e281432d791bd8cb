"""How `knowsvc serve` starts `vllm serve`."""

import argparse
import os
import re
import sys
from importlib.metadata import entry_points
from pathlib import Path

from knowsvc.engines.layers import last_mlp
from knowsvc.engines.vllm.compat.platforms import default_worker
from knowsvc.engines.vllm.states import WORKER
from knowsvc.settings import Settings

# A direct and a meta adapter each, for the active release and the next.
RELEASE_SLOTS = 4
SCHEDULER = "knowsvc.engines.vllm.scheduler.create"
_WORKER_KEY = re.compile(rb"^[^#\n]*\bworker[-_]cls\b", re.MULTILINE)
# Dense models that vLLM runs with adapters. With any that it cannot, --enable-lora would stop the start.
_ADAPTABLE = {"gemma", "gemma2", "gemma3_text", "granite", "llama", "mistral", "phi3", "qwen2", "qwen3"}


def command(settings: Settings, given: list[str]) -> list[str]:
    """Our flags come before the operator's own, and of two flags with one name the last counts."""
    flags = ["--host", settings.host, "--port", str(settings.port), "--api-server-count", "1"]
    flags += ["--shutdown-timeout", str(settings.shutdown_seconds), *_adapter_flags(settings, given)]
    flags += ["--worker-cls", WORKER] if settings.hidden_states and _may_replace_worker(given) else []
    return [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", settings.model, *flags, *given]


def environment() -> dict[str, str]:
    """`VLLM_PLUGINS` filters every kind of plugin, so it also names those that would load without it."""
    if (chosen := os.environ.get("VLLM_PLUGINS")) is not None:
        names = set(filter(None, chosen.split(",")))
    else:
        installed = entry_points()
        groups = [group for group in installed.groups if group.startswith("vllm.") and "endpoint" not in group]
        names = {name for group in groups for name in installed.select(group=group).names}
    return {"VLLM_PLUGINS": ",".join(sorted(names | {"knowsvc"}))}


def _may_replace_worker(given: list[str]) -> bool:
    """The operator's own worker stays. In a `--config` file it would lose to our flag."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--worker-cls", "--worker_cls")
    parser.add_argument("--config", type=Path)
    own, _ = parser.parse_known_args(given)
    in_file = own.config and own.config.is_file() and _WORKER_KEY.search(own.config.read_bytes())
    return not (own.worker_cls or in_file) and default_worker() is not None


def _adapter_flags(settings: Settings, given: list[str]) -> list[str]:
    if settings.adapters == "all":
        sizes = ["--max-loras", str(RELEASE_SLOTS + settings.training_members), "--max-lora-rank", "16"]
        return ["--enable-lora", *sizes, "--scheduling-policy", "priority", "--scheduler-cls", SCHEDULER]
    options = (argument.partition("=")[0] for argument in given if argument.startswith("--"))
    if any("lora" in option for option in options) or not (layer := _adapted_layer(settings.model)):
        return []
    return ["--lora-target-modules", layer, "--enable-lora", "--max-loras", "2", "--max-lora-rank", "8"]


def _adapted_layer(model: str) -> str | None:
    from transformers import AutoConfig

    try:
        config = AutoConfig.from_pretrained(model, trust_remote_code=False)
    except (OSError, ValueError):
        return None  # vLLM may still know how to load it.
    return f"{last_mlp(config)}.down_proj" if config.model_type in _ADAPTABLE else None
