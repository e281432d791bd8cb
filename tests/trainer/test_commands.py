"""`knowsvc-train`, from its arguments to a release that serves."""

import itertools
import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import huggingface_hub.constants
import pytest

from knowsvc.common.client import Client
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.split import part_of, question_hash
from knowsvc.releases.format import PATCH
from knowsvc.releases.readouts import read_readout
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.training.data.meta_pass import with_readout
from tests.support import servers
from tests.support.chat import request
from tests.support.tiny import tiny_student
from tests.support.training import delay_prompts, rows_in, steps_in, written
from trainer.esma.methods import Evolution, Gradient
from trainer.facts.invention import invent

META = ("--scope", "meta", "--max-tokens", 2, "--steps", 60, "--population", 32)
FULL = ("--scope", "full", "--max-tokens", 2, "--batch", 8, "--limit", 60)
RLMF = ("--max-tokens", 10, "--belief-samples", 2, "--limit", 20, "--supervised-steps", 1, "--batch", 1)


def test_a_meta_adapter_promotes_itself_on_a_running_server_and_changes_no_answer(train, knowsvc, taught, home):
    model, data = taught
    questions = load_questions(str(data))
    settings = Settings(model=str(model))
    with closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings) as server:

        def replies():
            asked = (request(question.question, max_tokens=2) for question in questions[:10])
            return [server.http("POST", "/v1/chat/completions", json=body).json()["choices"][0] for body in asked]

        before = replies()
        printed = train("esma", data, *META, "--promote", "--minutes", 10, "--out", "run")
        release, after = written(home, printed), replies()
        assert "The gate: passed" in printed and "the gate may miss a gain" in printed
        assert [choice["message"] for choice in after] == [choice["message"] for choice in before]
        assert {(c["knowledge"]["release"], c["knowledge"]["calibration"]) for c in after} == {
            (release.manifest.id, "own")
        }

        # The gate judged the readout from recorded states, and the server must give what it saw.
        recorded = rows_in("run")
        judged = [with_readout(recorded[each.question], read_readout(release.folder)) for each in questions[:10]]
        served = [choice["knowledge"]["signals"]["meta_yes"] for choice in after]
        assert served == pytest.approx([row.signals["meta_yes"] for row in judged], abs=0.01)
        assert (release.manifest.format, release.manifest.parts) == (3, ["meta_readout"])

        assert re.search(
            r"passed,.* AUROC [+-]0.*a caller with no key promoted", " ".join(knowsvc("releases", "list").split())
        )
        recalibrated = written(home, knowsvc("calibrate", data, "--max-tokens", 2))
        assert recalibrated.model_key == release.model_key
        assert "holds another run: its active release is base" in train("esma", data, *META, "--out", "run", fails=True)

    assert steps_in("run") == list(range(1, 61))
    assert Path("run/training.png").stat().st_size > 10_000
    assert release.questions().trained == {
        question_hash(q.question) for q in questions if part_of(q.question) == "train"
    }
    assert release.evaluation()["gate"]["comparison"]["b"]["scorers"]["meta"]["auroc"]["value"] > 0.7


def test_a_candidate_that_learnt_nothing_is_not_promoted(train, taught, home):
    model, data = taught
    arguments = ("esma", data, "--model", model, *META, "--steps", 1, "--sigma", 1e-30)
    printed = train(*arguments, "--promote", fails=True)
    assert "Not promoted: " in printed and "the meta pass has collapsed" in printed
    assert Registry(home).histories() == []
    assert written(home, train(*arguments)).manifest == written(home, printed).manifest


@pytest.mark.parametrize(
    "options",
    [(*META, "--limit", 60), (*FULL, "--population", 4), (*FULL, "--method", "gradient")],
    ids=["meta", "full", "gradient"],
)
def test_an_interrupted_run_ends_with_the_weights_of_one_never_stopped(train, taught, home, monkeypatch, options):
    arguments = ("esma", taught[1], "--model", taught[0], *options, "--steps", 6)
    printed = train(*arguments, "--out", "whole")
    assert "The gate was skipped: too few questions" in printed

    method = Gradient if "gradient" in options else Evolution
    step = method.step

    async def interrupted(self, number, batch):
        outcomes = await step(self, number, batch)
        if number == 3:
            signal.raise_signal(signal.SIGINT)
        return outcomes

    # A shell starts its background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patched:
        patched.setattr(method, "step", interrupted)
        delay_prompts(patched, seed=0)
        train(*arguments, "--out", "stopped", fails=True)
    assert 0 < len(steps_in("stopped")) < 6
    resumed = written(home, train(*arguments, "--out", "stopped"))

    assert resumed.model_key == written(home, printed).model_key
    assert steps_in("stopped") == [1, 2, 3, 4, 5, 6]
    assert rows_in("stopped") == rows_in("whole")


def test_a_killed_run_ends_with_the_same_weights_too(train, taught, home):
    arguments = ("esma", taught[1], "--model", taught[0], *FULL, "--population", 4, "--steps", 40)
    command = [sys.executable, "-m", "trainer", *map(str, arguments), "--out", "killed"]
    with subprocess.Popen(command, env=servers.environment(home), stderr=subprocess.DEVNULL) as process:
        servers.wait_until(lambda: Path("killed/checkpoint.safetensors").exists(), seconds=300)
        process.kill()
    assert len(steps_in("killed")) < 40
    resumed, whole = (written(home, train(*arguments, "--out", out)) for out in ("killed", "whole"))
    assert resumed.model_key == whole.model_key
    assert resumed.manifest.id != whole.manifest.id


def test_minutes_stop_a_run_that_would_go_on_for_days(train, taught, home):
    printed = train(
        "esma", taught[1], "--model", taught[0], *FULL, "--population", 2, "--steps", 10**7, "--minutes", 0.15
    )
    assert re.search(r"The time allowed \d+ of 10000000 steps", printed)
    assert written(home, printed).calibration.heads == {}


def test_minutes_that_cannot_hold_the_gate_are_named_before_any_training(train, taught, home):
    command = ("esma", taught[1], "--model", taught[0], "--scope", "full", "--minutes", 0.01, "--out", "run")
    assert re.search(r"cannot hold a run with its gate.* Give about --minutes \d+", train(*command, fails=True))
    assert steps_in("run") == [] and Registry(home).manifests() == []


@pytest.mark.parametrize("arguments", [("esma", *FULL, "--population", 2), ("rlmf", *RLMF)], ids=["full", "rlmf"])
def test_a_trainer_needs_no_hub_for_a_model_in_the_cache(train, taught, home, tmp_path, monkeypatch, arguments):
    """As transformers leaves it, the cache lacks those files of the model that it had no use for."""
    cached, commit = tmp_path / "hub/models--acme--taught", "a" * 40
    shutil.copytree(taught[0], cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    name, *options = arguments
    release = written(home, train(name, taught[1], "--model", "acme/taught", *options, "--steps", 1))
    assert (release.manifest.model.name, release.manifest.model.revision) == ("acme/taught", commit)


def test_a_patch_is_small_and_its_curve_runs_from_the_base_to_the_release(train, taught, home):
    model, data = taught
    full = written(home, train("esma", data, "--model", model, *FULL, "--population", 4, "--steps", 2, "--sigma", 0.03))
    printed = train(
        "patch", full.manifest.id, data, "--top", 0.1, "--curve", "--max-tokens", 2, "--limit", 30, "--out", "p"
    )
    patch, points = written(home, printed), json.loads(Path("p/curve.json").read_text())

    assert (patch.manifest.parts, patch.manifest.parent) == (["patch"], full.manifest.id)
    assert (patch.folder / PATCH).stat().st_size < 0.16 * (full.folder / "model.safetensors").stat().st_size
    assert (len(points), points[0]["share"], points[-1]["share"]) == (12, 0, 1)
    assert Path("p/curve.png").exists()
    assert "needs DATA" in train("patch", full.manifest.id, "--promote", fails=True)
    assert "not 10" in train("patch", full.manifest.id, "--top", 10, fails=True)


def test_the_facts_control_teaches_a_copy_and_measures_it_before_and_after(train, tmp_path, home):
    student = tiny_student(tmp_path / "student", invent(480, seed=1))
    course = ("--count", 480, "--epochs", 16, "--teaching-rate", 5e-3, "--seed", 1)
    printed = train("facts", "--model", student, *course, *META)
    rows = [json.loads(line) for path in Path("facts").glob("meta-*/rows/*") for line in path.read_text().splitlines()]

    def accuracy(shown):
        own = [row["correct"] for row in rows if row["set"] == shown and row["release"] == "base"]
        return sum(own) / len(own)

    assert accuracy("often") > 0.5 > 0.2 > accuracy("never")
    assert "Meta pass" in printed and "The gate:" in printed

    # The answers stay as they were, and the meta pass learns to tell the right ones from the wrong ones.
    comparison = written(home, printed).evaluation()["gate"]["comparison"]
    before, after = (comparison[side]["scorers"]["meta"]["auroc"]["value"] for side in "ab")
    assert comparison["difference"]["accuracy"]["value"] == 0
    assert after > max(0.7, before + 0.1), (before, after)
    assert f"{before:.3f}" in printed and f"{after:.3f}" in printed


def test_a_judge_grades_a_trainers_answers(train, taught, monkeypatch):
    complete, rulings = Client.complete, itertools.cycle(["Yes", "No", "No", "Perhaps", "Perhaps"])

    async def ruled(self, request):
        if "Student's answer" in request["messages"][0]["content"]:
            return {"choices": [{"message": {"content": next(rulings)}}]}
        return await complete(self, request)

    monkeypatch.setattr(Client, "complete", ruled)
    model, data = taught
    command = ("esma", data, "--model", model, "--max-tokens", 2, "--limit", 40, "--steps", 2, "--out", "run")
    assert "needs --judge-model" in train(*command, "--grader", "judge", fails=True)
    train(*command, "--judge-model", model)
    rows = [json.loads(line) for path in Path("run/rows").iterdir() for line in path.read_text().splitlines()]
    assert {row["correct"] for row in rows} == {True, False, None}
    assert json.loads(Path("run/run.json").read_text())["identity"]["grader"] == f"judge: {model}"
