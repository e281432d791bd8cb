"""`knowsvc-train rlmf` on real TRL, and its release on both engines."""

import json
import subprocess
import sys
from statistics import fmean

import pytest
import torch
from transformers import AutoModelForCausalLM

from knowsvc.common import extras
from knowsvc.evaluation.questions import load_questions
from knowsvc.releases.registry import Registry
from tests.support import servers
from tests.support.chat import create, text_of
from tests.support.training import metrics_in, written

SMALL = ("--max-tokens", 10, "--belief-samples", 4, "--batch", 1, "--supervised-rate", 0.003)


@pytest.fixture(scope="session")
def stating(taught, tmp_path_factory):
    """A run through both stages and the gate: its release, and what it printed."""
    home = tmp_path_factory.mktemp("stating")
    sizes = ("--lessons", 120, "--supervised-steps", 120, "--steps", 6, "--out", home / "run")
    command = [sys.executable, "-m", "trainer", "rlmf", *map(str, (taught[1], "--model", taught[0], *SMALL, *sizes))]
    env = servers.environment(home) | servers.NO_ENCODER
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return written(home, result.stdout), result.stdout, home / "run"


def test_both_stages_and_the_gate(stating):
    release, printed, folder = stating
    assert [line["stage"] for line in metrics_in(folder)] == ["supervised"] * 120 + ["grpo"] * 6
    checks = {check["finding"].split()[0]: check for check in release.evaluation()["gate"]["checks"]}
    assert "cMFG*" in checks and "Own belief" in printed
    assert checks["0%"] == {"passed": True, "finding": "0% of its replies state no well-formed confidence"}
    assert release.manifest.parts == ["direct_adapter", "stated_confidence"]
    assert "stated_confidence" in release.calibration.heads["after"].terms
    assert len(json.loads((folder / "selection.json").read_text())) == 12
    assert {path.suffix for path in folder.rglob("*")} <= {"", ".json", ".jsonl", ".safetensors", ".png"}


def test_its_release_swaps_in_and_no_markup_reaches_the_user(shared, stating, taught):
    release = Registry(shared.home).add(stating[0].folder).manifest.id
    shared.http("POST", f"/v1/releases/{release}/promote").raise_for_status()
    questions, stated = load_questions(str(taught[1])), {"often": [], "never": []}
    known, unknown = ([each for each in questions if each.set == shown][:3] for shown in stated)
    for question in known + unknown:
        fields = {"max_tokens": 14, "logprobs": True}
        choice = create(shared, question.question, {"sentences": True}, **fields).choices[0]
        (sentence,), content = choice.knowledge["sentences"], choice.message.content
        assert content.isalpha() and sentence["text"] == content
        assert sentence["confidence"] == choice.knowledge["signals"]["stated_confidence"]
        assert "".join(entry.token for entry in choice.logprobs.content).removesuffix("<|end|>") == content
        stated[question.set].append(sentence["confidence"])

        chunks = list(create(shared, question.question, stream=True, **fields))
        assert text_of(chunks) == content
        assert chunks[-1].choices[0].knowledge["confidence"] == pytest.approx(choice.knowledge["confidence"], abs=1e-3)
        plain = create(shared, question.question, {"mode": "off"}, **fields)
        assert plain.choices[0].message.content == content
        assert "knowsvc_" not in plain.model_dump_json() + "".join(chunk.model_dump_json() for chunk in chunks)
    assert fmean(stated["often"]) > fmean(stated["never"])

    cut = create(shared, question.question, max_tokens=6).choices[0]
    assert (cut.message.content, cut.knowledge["signals"]["stated_confidence"]) == (content, 0)
    broken = create(shared, question.question, max_tokens=14, stop=["."]).choices[0]
    assert broken.message.content == content
    assert [broken.knowledge[name] for name in ("knows", "confidence", "reason")] == [
        False,
        None,
        "malformed_confidence",
    ]


def test_a_stopped_run_ends_as_one_never_stopped_and_the_advantage_reaches_the_weights(
    train, taught, home, monkeypatch
):
    from trainer.rlmf.stages import Stages

    sizes = ("--limit", 120, "--lessons", 48, "--supervised-steps", 30, "--steps", 6, "--selection", "random")
    arguments = ("rlmf", taught[1], "--model", taught[0], *SMALL, *sizes)
    whole = written(home, train(*arguments, "--out", "whole"))
    for stop in (20, 33):
        with monkeypatch.context() as patched:
            patched.setattr(Stages, "has_time", property(lambda self, stop=stop: self._journal.done < stop))
            assert f"The time allowed {stop} of 36 steps" in train(*arguments, "--out", "stopped")
    assert written(home, train(*arguments, "--out", "stopped")).model_key == whole.model_key
    assert written(home, train(*arguments, "--out", "plain", "--advantage", "grpo")).model_key != whole.model_key
    assert "holds another run: its advantage is grpo" in train(*arguments, "--out", "plain", fails=True)


def test_the_packed_forward_pass_gives_trls_own_logprobs_and_gradients(tiny):
    from trl.trainer.utils import add_fused_lm_head

    from trainer.rlmf.packing import pack_for_trl

    tokens = torch.tensor([[0, 5, 6, 7, 8, 9], [0, 5, 6, 7, 3, 0], [4, 5, 6, 2, 0, 0]])
    mask = torch.tensor([[0, 1, 1, 1, 1, 1], [0, 1, 1, 1, 1, 0], [1, 1, 1, 1, 0, 0]])
    labels = tokens.masked_fill((mask == 0) | (torch.arange(6) < 3), -100)
    found = []
    for packed in (False, True):
        network = AutoModelForCausalLM.from_pretrained(tiny)
        add_fused_lm_head(network, temperature=0.7, outputs=("log_probs", "entropy"))
        if packed:
            pack_for_trl(network, 0.7)
        output = network(input_ids=tokens, attention_mask=mask, labels=labels, fused_lm_head=True)
        output.log_probs.sum().backward()
        found.append((output.log_probs, output.entropy, network.model.layers[0].mlp.up_proj.weight.grad))
    torch.testing.assert_close(found[1], found[0], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("installed", "cause"), [(False, "vllm is not installed"), (True, "needs a CUDA GPU")])
def test_sampling_through_vllm_says_what_it_needs(train, monkeypatch, installed, cause):
    """Whatever this machine has, the command sees no GPU, and vLLM only where `installed` says so."""
    monkeypatch.setattr(extras, "is_installed", lambda library: installed or library != "vllm")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert cause in train("rlmf", "starter", "--sample-with", "vllm", fails=True)
