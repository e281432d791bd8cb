"""vLLM's hidden states against transformers' own, and the servers that have none."""

import pytest

from knowsvc.engines.vllm import launch
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import request
from tests.support.tiny import tiny_model

NGRAMS = '{"method": "ngram", "num_speculative_tokens": 2, "prompt_lookup_max": 2}'


@pytest.mark.vllm
@pytest.mark.parametrize(("implementation", "executor"), [("vllm", "mp"), ("transformers", "uni")])
def test_rows_are_transformers_own_in_a_crowded_engine(vllm_installed, tmp_path, implementation, executor):
    folder = tiny_model(tmp_path / "model", num_hidden_layers=6)
    # Long prompts take several steps, and the cache is so small that requests are preempted.
    arguments = ["--max-num-batched-tokens", "64", "--max-num-seqs", "16", "--num-gpu-blocks-override", "18"]
    arguments += ["--block-size", "32", "--dtype", "float32", "--middleware", "tests.support.states.middleware"]
    arguments += ["--model-impl", implementation, "--distributed-executor-backend", executor]
    env = {"PYTHONPATH": str(servers.ROOT)}
    with servers.serving("vllm", folder, tmp_path, env=env, vllm_arguments=arguments) as server:
        # A caller's own ids and arguments reach the worker, and must not disturb it.
        own = {"request_id": "0_knowsvc", "vllm_xargs": {"knowsvc_states": 1}}
        for path, body in [("chat/completions", request()), ("completions", {"prompt": "Why?", "max_tokens": 2})]:
            assert "knowsvc_states" not in server.http("POST", f"/v1/{path}", json=body | own).raise_for_status().text
        assert server.http("GET", "/check-states", params={"model": folder}).text == "equal"
        assert server.metric("vllm:num_preemptions_total") > 0


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("env", "arguments", "advice"),
    [
        ({}, ["--speculative-config", NGRAMS], "no hidden states with speculative decoding"),
        ({"KNOWSVC_HIDDEN_STATES": "false"}, [], "Hidden states are turned off"),
    ],
    ids=["speculative", "off"],
)
def test_without_hidden_states_it_serves_and_a_probe_says_what_it_needs(
    vllm_installed, knowsvc, tiny, home, env, arguments, advice
):
    with servers.serving("vllm", tiny, home, env=env, vllm_arguments=arguments) as server:
        reply = server.http("POST", "/v1/chat/completions", json=request()).raise_for_status().json()
        assert 0 <= reply["choices"][0]["knowledge"]["confidence"] <= 1
        assert advice in server.log.read_text()
        assert "--hidden-states" in knowsvc("calibrate", "starter", "--url", server.url, "--probe", fails=True)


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
