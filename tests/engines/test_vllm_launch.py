"""The flags that `knowsvc serve` gives vLLM for a model, and a vLLM that lacks what a hook needs."""

import sys
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoConfig

from knowsvc.engines.layers import in_checkpoint
from knowsvc.engines.lora import Factors, Lora
from knowsvc.engines.vllm import general_plugin, launch
from knowsvc.engines.vllm.compat import scheduler
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from tests.support.releases import LAST_LAYER


def adapter(*layers, rank=4):
    return Lora(dict.fromkeys(layers, Factors(torch.ones(rank, 2), torch.ones(2, rank))))


@pytest.fixture(autouse=True)
def without_vllm(monkeypatch):
    monkeypatch.setattr(launch, "default_worker", lambda: None)


def adapted(command):
    if "--enable-lora" not in command:
        return []
    return command[command.index("--lora-target-modules") + 1 : command.index("--enable-lora")]


def test_lora_is_on_only_for_the_adapters_that_the_home_has(home):
    def command():
        return launch.command(Settings(), [], Registry(home).adapters())

    assert not any("lora" in argument for argument in command())
    adapter(LAST_LAYER).write(home / "releases" / "one" / "meta_adapter", "model")
    adapter("model.layers.0.self_attn.v_proj", rank=20).write(home / "releases" / "two" / "direct_adapter", "model")
    (home / "releases" / "damaged" / "meta_adapter").mkdir(parents=True)
    assert adapted(command()) == ["down_proj", "v_proj"]
    assert command()[command().index("--max-lora-rank") + 1] == "32"


@pytest.mark.parametrize(("kind", "prefix"), [("qwen3_5", "model.language_model"), ("qwen3", "model")])
def test_an_adapter_gets_the_checkpoints_names(kind, prefix):
    config = AutoConfig.for_model(kind)
    for stored in ("model", prefix):
        assert in_checkpoint(f"{stored}.layers.1.mlp.down_proj", config) == f"{prefix}.layers.1.mlp.down_proj"


@pytest.mark.parametrize(
    "given", [["--speculative-config", "{}"], ["--speculative_config.method=ngram"], ["-sc", "{}"], ["--enable-dbo"]]
)
def test_adapters_are_left_out_beside_an_option_that_may_conflict(caplog, given):
    assert adapted(launch.command(Settings(), ["--seed", "1"], [adapter(LAST_LAYER)])) == ["down_proj"]
    assert adapted(launch.command(Settings(), given, [adapter(LAST_LAYER)])) == []
    assert "--enable-lora is left out, because it may conflict with -" in caplog.text


def test_a_hook_whose_names_are_gone_is_left_out_with_a_warning(monkeypatch, caplog):
    imported = [name for name in sys.modules if name.startswith("vllm.")]
    for name in {"vllm", "vllm.config", "vllm.entrypoints.cli.serve", *imported}:
        monkeypatch.setitem(sys.modules, name, SimpleNamespace())
    monkeypatch.setitem(sys.modules, "vllm.v1.core", SimpleNamespace(kv_cache_utils=SimpleNamespace()))
    monkeypatch.setenv("VLLM_PLUGINS", "knowsvc")
    general_plugin.install()
    assert [record.getMessage().rpartition(", so ")[2] for record in caplog.records] == [*general_plugin.HOOKS.values()]


def test_a_scheduler_that_cannot_share_its_time_serves_as_it_is(monkeypatch, caplog):
    stock = SimpleNamespace(schedule="its own")
    for module, name in (("scheduler", "Scheduler"), ("async_scheduler", "AsyncScheduler")):
        monkeypatch.setitem(sys.modules, f"vllm.v1.core.sched.{module}", SimpleNamespace(**{name: lambda **_: stock}))
    scheduling = SimpleNamespace(async_scheduling=False, enable_chunked_prefill=True)
    config = SimpleNamespace(scheduler_config=scheduling, device_config=SimpleNamespace(device_type="cpu"))
    assert scheduler.create(config).schedule == "its own"
    assert "a trainer may slow live requests" in caplog.text
