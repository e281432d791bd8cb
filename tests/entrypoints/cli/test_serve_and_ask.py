import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from huggingface_hub.errors import GatedRepoError
from transformers import AutoTokenizer

from tests.support import servers
from tests.support.tiny import tiny_model


def test_help_imports_nothing_heavy():
    heavy = {"torch", "numpy", "fastapi", "httpx", "scipy"}
    code = f"import sys, knowsvc.entrypoints.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_ask_prints_the_answer_the_verdict_and_a_bar(knowsvc, local_server, monkeypatch):
    assert "KNOWSVC_API_KEY" in knowsvc("ask", "Hi", "--url", local_server.url, fails=True)
    monkeypatch.setenv("KNOWSVC_API_KEY", "app-key")
    monkeypatch.setenv("KNOWSVC_PORT", local_server.url.rpartition(":")[2])
    answer, verdict = knowsvc("ask", "What is the capital of France?").splitlines()
    assert "Paris" in answer
    assert verdict.startswith("knows") and "█" in verdict and "general calibration" in verdict


def test_ask_loads_a_model_itself(knowsvc, tiny):
    assert "not calibrated" in knowsvc("ask", "[bold]Why?", "--model", tiny, "--max-tokens", 4)


def test_a_server_that_is_not_there_is_one_line(knowsvc):
    assert "No answer from" in knowsvc("ask", "Hi", "--url", f"127.0.0.1:{servers.free_port()}", fails=True)


def serve_failure(engine, model, home, port=None):
    command = servers.command(engine, str(model), port or servers.free_port(), 512)
    result = subprocess.run(command, env=servers.environment(home), capture_output=True, text=True, timeout=300)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


def test_a_port_in_use_is_one_line(engine_name, tiny, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in serve_failure(engine_name, tiny, home, taken.getsockname()[1])


def test_a_model_without_a_template_is_one_line(engine_name, tmp_path, home):
    assert "has no chat template" in serve_failure(engine_name, tiny_model(tmp_path / "m", template=None), home)


@pytest.mark.parametrize(("model", "cause"), [("./no/such/folder", "it is not a folder"), (".", "no config.json")])
def test_a_missing_model_is_one_line(knowsvc, model, cause):
    assert cause in knowsvc("serve", model, "--engine", "local", fails=True).splitlines()[-1]


def test_truncated_weights_are_one_line(knowsvc, tmp_path):
    weights = Path(tiny_model(tmp_path / "m"), "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:1000])
    assert knowsvc("serve", weights.parent, fails=True).splitlines()[-1].startswith("knowsvc: Cannot load")


def test_a_gated_model_is_one_line(knowsvc, monkeypatch):
    def gated(source):
        response = httpx.Response(401, request=httpx.Request("GET", "http://localhost"))
        raise OSError("You are trying to access a gated repo") from GatedRepoError("gated", response=response)

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", gated)
    assert "it is gated" in knowsvc("serve", "acme/gated", fails=True)


def test_vllms_arguments_are_not_dropped_by_the_local_engine(knowsvc):
    assert "--dtype half" in knowsvc("serve", "--engine", "local", "--", "--dtype", "half", fails=True)
