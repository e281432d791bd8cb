"""How `knowsvc serve` starts `vllm serve`."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path

from knowsvc.common.access import check_access
from knowsvc.engines.lora import Lora
from knowsvc.engines.vllm import front_end
from knowsvc.engines.vllm.compat.platforms import CPU_WORKER, default_worker
from knowsvc.engines.vllm.fetching import WORKER
from knowsvc.settings import Settings

logger = logging.getLogger(__name__)

# A direct and a meta adapter each, for the active release and the next, in each API process.
RELEASE_SLOTS = 4
SCHEDULER = "knowsvc.engines.vllm.scheduler.create"
# The only values that --max-lora-rank takes.
_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_SHORT = re.compile(r"-[a-z]")
_WORKER_KEY = re.compile(rb"^[^#\n]*\bworker[-_]cls\b", re.MULTILINE)
# vLLM refuses adapters beside these, always or under some of their settings.
_NO_LORA_WITH = re.compile(r"--(speculative-|spec-|enable-dbo|ubatch-size)|-sc\b")


def check(settings: Settings, given: list[str]) -> None:
    """Refuse at once what the flags show. Once vLLM has parsed them and its `--config` file, the plugin looks again."""
    front_end.check_command(given)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--host", nargs="?", default=settings.host)
    parser.add_argument("--uds", nargs="?")
    parser.add_argument("--api-key", "--api_key", nargs="*")
    own, _ = parser.parse_known_args(given)
    check_access(settings, front_end.binding_of(own))


def command(settings: Settings, given: list[str], adapters: Sequence[Lora] = ()) -> list[str]:
    """`adapters` are those of the home's releases. The operator's own flags come last, and so they win."""
    flags = ["--host", settings.host, "--port", str(settings.port)]
    flags += ["--shutdown-timeout", str(settings.shutdown_seconds), *_adapter_flags(settings, given, adapters)]
    flags += ["--worker-cls", WORKER] if settings.hidden_states and _may_replace_worker(given) else []
    # The meta pass repeats the prompt's last, partial block. A CPU's default is 128 tokens, and this is its least.
    flags += ["--block-size", "32"] if default_worker() == CPU_WORKER and "--config" not in given else []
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


def _api_processes(given: list[str]) -> int:
    """By default vLLM starts one for each engine. It will itself refuse a count that is no number."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--api-server-count", "--api_server_count", "-asc", nargs="?")
    parser.add_argument("--data-parallel-size", "--data_parallel_size", "-dp", nargs="?")
    # argparse would read vLLM's other short flags, such as -dpl, as one of these with a value.
    names = {"-asc", "-dp"}
    own, _ = parser.parse_known_args(
        [each for each in given if not _SHORT.match(each) or each.partition("=")[0] in names]
    )
    count = own.api_server_count or own.data_parallel_size or "1"
    return max(1, int(count)) if count.isdecimal() else 1


def _adapter_flags(settings: Settings, given: list[str], adapters: Sequence[Lora]) -> list[str]:
    """LoRA costs every request something, so it is on only for a trainer, or for a release that has an adapter."""
    slots = RELEASE_SLOTS * _api_processes(given)
    if settings.adapters == "all":
        sizes = ["--max-loras", str(slots + settings.training_members), "--max-lora-rank", "16"]
        return ["--enable-lora", *sizes, "--scheduling-policy", "priority", "--scheduler-cls", SCHEDULER]
    options = [argument.partition("=")[0].replace("_", "-") for argument in given if argument.startswith("-")]
    if not adapters or any("lora" in option for option in options):
        return []
    if conflict := next(filter(_NO_LORA_WITH.match, options), None):
        logger.warning(
            "No release with a LoRA adapter can serve: --enable-lora is left out, because it may conflict with %s. "
            "If yours does not, add --enable-lora",
            conflict,
        )
        return []
    kinds = {layer.rpartition(".")[2] for adapter in adapters for layer in adapter.layers}
    highest = max(adapter.rank for adapter in adapters)
    rank = next((rank for rank in _RANKS if rank >= highest), _RANKS[-1])
    sizes = ["--max-loras", str(slots), "--max-lora-rank", str(rank)]
    return ["--lora-target-modules", *sorted(kinds), "--enable-lora", *sizes]
