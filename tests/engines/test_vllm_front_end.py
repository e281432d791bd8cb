"""Starts of vLLM that would serve without the plugin or without a key."""

import subprocess
from argparse import Namespace

import pytest

from knowsvc.engines.vllm import general_plugin
from tests.support import servers

# A start that is not refused ends at this, before it listens.
MISSING = "./no/such/model"
RUST = {"VLLM_USE_RUST_FRONTEND": "1"}


def refusal(program, arguments, env, home):
    command = [servers.VLLM_BIN / program, "serve", MISSING, "--port", str(servers.free_port()), *arguments]
    variables = servers.environment(home) | {"VLLM_PLUGINS": "knowsvc", "HF_HUB_OFFLINE": "1"} | env
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert result.returncode == 1
    return result.stderr.splitlines()[-1]


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        ([], RUST, "With VLLM_USE_RUST_FRONTEND"),
        (["--", "--omni"], {}, "With --omni"),
        (["--host", "0.0.0.0"], {}, "No key is set"),
        (["--", "--host=0.0.0.0", "--api-key", "k"], {}, "--api-key does not count"),
        (["--host", "0.0.0.0", "--", "--uds", "socket"], {}, "it is not a folder"),
    ],
)
def test_knowsvc_serve_refuses_before_it_starts_vllm(vllm_installed, home, arguments, env, cause):
    assert cause in refusal("knowsvc", arguments, env, home)


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("config", "env", "cause"),
    [
        ("host: 127.0.0.1", RUST, "With VLLM_USE_RUST_FRONTEND"),
        ("seed: 1", {}, "No key is set, so anyone could call a server that listens on every address"),
    ],
)
def test_plain_vllm_serve_refuses_before_the_model_loads(vllm_installed, home, tmp_path, config, env, cause):
    (tmp_path / "vllm.yaml").write_text(config)
    assert refusal("vllm", ["--config", tmp_path / "vllm.yaml"], env, home).startswith(f"knowsvc: {cause}")


@pytest.mark.vllm
def test_a_model_that_generates_no_text_is_refused_and_not_served_without_keys(vllm_installed, tiny, home):
    env = servers.KEYS | {"VLLM_PLUGINS": "knowsvc"}
    with (
        pytest.raises(RuntimeError, match="knowsvc: This server generates no text"),
        servers.serving("stock", tiny, home, env=env, vllm_arguments=["--runner", "pooling"], forked=True),
    ):
        pass


def parsed(**given):
    flags = ("host", "uds", "api_key", "grpc", "headless", "api_server_count", "node_rank", "data_parallel_start_rank")
    return Namespace(**dict.fromkeys(flags) | given)


@pytest.mark.parametrize("no_front_end", [{"headless": True}, {"api_server_count": 0}])
def test_only_a_further_node_may_run_with_no_front_end(no_front_end):
    general_plugin.check_arguments(parsed(**no_front_end, node_rank=1))
    general_plugin.check_arguments(parsed(**no_front_end, data_parallel_start_rank=2))
    with pytest.raises(SystemExit, match="on the first node"):
        general_plugin.check_arguments(parsed(**no_front_end))


def test_the_grpc_front_end_is_refused():
    with pytest.raises(SystemExit, match="With --grpc"):
        general_plugin.check_arguments(parsed(host="127.0.0.1", grpc=True))


def test_a_vllm_that_did_not_ask_for_knowsvc_may_use_any_front_end(monkeypatch):
    monkeypatch.setenv("VLLM_USE_RUST_FRONTEND", "1")
    monkeypatch.setenv("VLLM_PLUGINS", "other")
    general_plugin.install()
    monkeypatch.setenv("VLLM_PLUGINS", "other,knowsvc")
    with pytest.raises(SystemExit, match="VLLM_USE_RUST_FRONTEND"):
        general_plugin.install()
