"""The flags that `knowsvc serve` gives vLLM for a model, and a vLLM that lacks what a hook needs."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from transformers import AutoConfig

from knowsvc.engines.vllm import general_plugin, launch
from knowsvc.engines.vllm.compat import scheduler
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.releases import LAST_LAYER

# Each architecture, and the layers that vLLM is told to adapt. vLLM has no class of its own for the last.
ADAPTED = {
    ("llama", "LlamaForCausalLM"): [LAST_LAYER],
    ("gemma3_text", "Gemma3ForCausalLM"): [LAST_LAYER],
    ("qwen3_moe", "Qwen3MoeForCausalLM"): [],
    ("gpt2", "GPT2LMHeadModel"): [],
    ("helium", "HeliumForCausalLM"): [LAST_LAYER],
}
ASK_VLLM = """
import json, sys
from knowsvc.engines.vllm.launch import command
from knowsvc.settings import Settings
print(json.dumps([command(Settings(model=each), []) for each in sys.argv[1:]]))
"""


@pytest.fixture(autouse=True)
def without_vllm(monkeypatch):
    monkeypatch.setattr(launch, "default_worker", lambda: None)


def adapted(command):
    if "--enable-lora" not in command:
        return []
    return command[command.index("--lora-target-modules") + 1 : command.index("--enable-lora")]


def test_a_models_layers_decide_its_adapter_flags(vllm_installed, tmp_path):
    for kind, architecture in ADAPTED:
        AutoConfig.for_model(kind, architectures=[architecture], num_hidden_layers=2).save_pretrained(tmp_path / kind)
    command = [servers.VLLM_BIN / "python", "-c", ASK_VLLM, *(tmp_path / kind for kind, _ in ADAPTED)]
    result = subprocess.run(command, env=os.environ | servers.VLLM_ENV, capture_output=True, text=True, check=True)
    assert list(map(adapted, json.loads(result.stdout.splitlines()[-1]))) == list(ADAPTED.values())
    assert result.stderr.count("no dense last layer that vLLM can adapt") == 2


def test_a_model_that_also_reads_images_has_its_language_model_adapted(tmp_path, monkeypatch):
    """vLLM's own class for it needs torchvision, which the CPU build lacks."""
    monkeypatch.setattr(launch, "adapter_names", lambda config, layer: [layer])
    AutoConfig.for_model("gemma3", text_config={"num_hidden_layers": 2}).save_pretrained(tmp_path)
    command = launch.command(Settings(model=str(tmp_path), hidden_states=False), [])
    assert adapted(command) == ["model.language_model.layers.1.mlp.down_proj"]


@pytest.mark.parametrize(
    "given", [["--speculative-config", "{}"], ["--speculative_config.method=ngram"], ["-sc", "{}"], ["--enable-dbo"]]
)
def test_adapters_are_left_out_beside_an_option_that_may_conflict(tiny, monkeypatch, caplog, given):
    monkeypatch.setattr(launch, "adapter_names", lambda config, layer: [layer])
    settings = Settings(model=tiny, hidden_states=False)
    assert adapted(launch.command(settings, ["--seed", "1"])) == [LAST_LAYER]
    assert adapted(launch.command(settings, given)) == []
    assert "--enable-lora is left out, because it may conflict with -" in caplog.text


def test_a_hook_whose_names_are_gone_is_left_out_with_a_warning(monkeypatch, caplog):
    for name in {"vllm", "vllm.entrypoints.cli.serve", *(name for name in sys.modules if name.startswith("vllm."))}:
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
