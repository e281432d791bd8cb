"""vLLM's hidden states against transformers' own, and the servers that have none."""

import asyncio
import shutil
from pathlib import Path

import pytest

from knowsvc.engines.vllm import launch
from knowsvc.settings import Settings
from tests.support import servers, templates
from tests.support.chat import request, verdict
from tests.support.releases import QUESTION, close_to, essence, make_release
from tests.support.tiny import tiny_model

NGRAMS = '{"method": "ngram", "num_speculative_tokens": 2, "prompt_lookup_max": 2}'


@pytest.mark.vllm
@pytest.mark.parametrize(("implementation", "executor"), [("vllm", "mp"), ("transformers", "uni")])
def test_rows_are_transformers_own_in_a_crowded_engine(vllm_installed, tmp_path, implementation, executor):
    folder = tiny_model(tmp_path / "model", num_hidden_layers=6)
    # Long prompts take several steps, and the cache is so small that requests are preempted.
    arguments = ["--max-num-batched-tokens", "64", "--max-num-seqs", "16", "--num-gpu-blocks-override", "18"]
    arguments += ["--block-size", "32", "--dtype", "float32", "--middleware", "tests.support.states.middleware"]
    arguments += ["--model-impl", implementation, "--distributed-executor-backend", executor, *servers.SMALL_ADAPTERS]
    env = servers.NO_ENCODER | {"PYTHONPATH": str(servers.ROOT)}
    with servers.serving("vllm", folder, tmp_path, env=env, vllm_arguments=arguments, forked=True) as server:
        # A caller's own ids and arguments reach the worker, and must not disturb it.
        own = {"request_id": "0_knowsvc", "vllm_xargs": {"knowsvc_states": 1}}
        for path, body in [("chat/completions", request()), ("completions", {"prompt": "Why?", "max_tokens": 2})]:
            assert "knowsvc_states" not in server.http("POST", f"/v1/{path}", json=body | own).raise_for_status().text
        assert server.http("GET", "/check-states", params={"model": folder}).text == "equal"
        assert server.metric("vllm:num_preemptions_total") > 0

        # vLLM 0.35 runs Llama, Qwen2 and Phi-3 on its Transformers backend.
        release, expected = asyncio.run(make_release(tmp_path, folder, 0, adapter="model.layers.5.mlp.down_proj"))
        server.http("POST", f"/v1/releases/{release}/promote").raise_for_status()
        assert essence(server.http("POST", "/v1/chat/completions", json=QUESTION).json()) == close_to(expected)


def serves_without_states(knowsvc, server, advice):
    knowledge = verdict(server)
    assert 0 <= knowledge["confidence"] <= 1 and "meta_yes" in knowledge["signals"]
    assert advice in server.log.read_text()
    assert "--hidden-states" in knowsvc("calibrate", "starter", "--url", server.url, "--probe", fails=True)


# A start of vLLM is slow, so each of these two tries an unusual model too.
@pytest.mark.vllm
def test_it_serves_with_speculative_decoding_and_with_thinking_off_by_default(vllm_installed, knowsvc, home, tmp_path):
    folder = tiny_model(tmp_path / "model", template=templates.OPENS_UNLESS_OFF)
    arguments = ["--speculative-config", NGRAMS, "--default-chat-template-kwargs", '{"enable_thinking": false}']
    with servers.serving("vllm", folder, home, env=servers.NO_ENCODER, vllm_arguments=arguments, forked=True) as server:
        serves_without_states(knowsvc, server, "no hidden states with speculative decoding")
        assert verdict(server, extra={"chat_template_kwargs": {"enable_thinking": True}})["reason"] == "empty_answer"


@pytest.mark.vllm
def test_it_serves_with_states_turned_off_and_with_mistrals_own_tokenizer(vllm_installed, knowsvc, home, tmp_path):
    folder = Path(tiny_model(tmp_path / "model", "mistral", vocab_size=2**17, eos_token_id=2))
    for path in [*folder.glob("tokenizer*"), folder / "chat_template.jinja"]:
        path.unlink()
    tekken = max(servers.VLLM_BIN.parent.glob("lib/*/site-packages/mistral_common/data/tekken_*.json"))
    shutil.copy(tekken, folder / "tekken.json")
    env, arguments = servers.NO_ENCODER | {"KNOWSVC_HIDDEN_STATES": "false"}, ["--tokenizer-mode", "mistral"]
    with servers.serving("vllm", folder, home, env=env, vllm_arguments=arguments, forked=True) as server:
        serves_without_states(knowsvc, server, "Hidden states are turned off")
        rewritten = verdict(server, abstention={"mode": "hedge", "min_confidence": 1, "phrasing": "rewrite"})
        assert rewritten["action"] == "hedged"


def test_our_worker_never_replaces_the_operators_or_another_platforms(tmp_path, monkeypatch):
    def has_ours(*given, **settings):
        return launch.WORKER in launch.command(Settings(adapters="all", **settings), list(given))

    (tmp_path / "own.yaml").write_text("port: 1\nworker-cls: own.Worker\n")
    (tmp_path / "other.yaml").write_text("port: 1\n# worker-cls: own.Worker\n")
    monkeypatch.setattr(launch, "default_worker", lambda: "vllm.Worker")
    assert has_ours() and has_ours("--config", str(tmp_path / "other.yaml"), "--worker-extension-cls", "own.Extension")
    assert not has_ours(hidden_states=False)
    assert not has_ours("--worker_cls=own.Worker")
    assert not has_ours("--config", str(tmp_path / "own.yaml"))
    monkeypatch.setattr(launch, "default_worker", lambda: None)
    assert not has_ours()
