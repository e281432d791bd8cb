"""vLLM's hidden states against transformers' own."""

import pytest

from tests.support import servers
from tests.support.tiny import tiny_model

pytestmark = pytest.mark.vllm


def test_rows_are_transformers_own_in_a_crowded_engine(vllm_installed, tmp_path):
    folder = tiny_model(tmp_path / "model", num_hidden_layers=6)
    # Long prompts take several steps, and the cache is so small that requests are preempted.
    crowded = ["--max-num-batched-tokens", "64", "--max-num-seqs", "16", "--num-gpu-blocks-override", "18"]
    arguments = [*crowded, "--dtype", "float32", "--middleware", "tests.support.states.middleware"]
    env = {"KNOWSVC_HIDDEN_STATES": "true", "PYTHONPATH": str(servers.ROOT)}
    with servers.serving("vllm", folder, tmp_path, env=env, vllm_arguments=arguments) as server:
        assert server.http("GET", "/check-states", params={"model": folder}).text == "equal"
        assert server.metric("vllm:num_preemptions_total") > 0
