"""`--scope full`: its replicas on the local engine, on vLLM and on Ray."""

import subprocess
import sys
from contextlib import closing

import pytest

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.releases.checkpoints import Checkpoint
from knowsvc.settings import Settings
from knowsvc.training.data import Grading
from knowsvc.training.model import ModelSource
from tests.support import servers
from tests.support.ray_nodes import two_nodes
from tests.support.training import metrics_in, steps_in, written
from trainer.esma.full import replica
from trainer.esma.noise import Move

FULL = ("--scope", "full", "--max-tokens", 2, "--batch", 8, "--limit", 60, "--population", 6, "--sigma", 0.02)


async def test_no_member_is_scored_on_the_prefixes_or_the_weights_of_the_one_before(tiny):
    questions, settings = [Question(f"What is {number}?", ("x",)) for number in range(3)], Settings(model=tiny)
    with closing(LocalEngine(settings)) as engine:
        spec = replica.ReplicaSpec(
            ModelSource(settings, engine.model.identity), questions, Plan(2), Grading(), on_vllm=False
        )
    with closing(replica.start(spec)) as own:
        first, other, again = [await own.score(Move(seed, 0.1), [1, 2]) for seed in (1, 2, 1)]
    assert first.meta_yes.tolist() == again.meta_yes.tolist() != other.meta_yes.tolist()


@pytest.mark.vllm
def test_vllm_scores_members_as_the_local_engine_does(vllm_installed, train, taught, home):
    arguments = ("esma", taught[1], "--model", taught[0], *FULL, "--reward", "brier", "--steps", 3)
    local = written(home, train(*arguments, "--out", "local"))
    command = [servers.VLLM_BIN / "python", "-m", "trainer", *map(str, arguments), "--engine", "vllm", "--out", "vllm"]
    result = subprocess.run(command, env=servers.environment(home), capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]

    ours, theirs = ([line["reward"] for line in metrics_in(folder)] for folder in ("local", "vllm"))
    assert theirs == pytest.approx(ours, abs=1e-4)
    base, ours, theirs = map(Checkpoint, (taught[0], local.folder, written(home, result.stdout).folder))
    for name, weight in ours.items():
        assert (theirs[name] - weight).norm() < 0.01 * (base[name] - weight).norm()


def test_two_ray_workers_end_with_the_weights_of_one_process(train, taught, home):
    arguments = ("esma", taught[1], "--model", taught[0], *FULL, "--steps", 3)
    command = [sys.executable, "-m", "trainer", *map(str, arguments), "--workers", "2", "--out", "ray"]
    result = subprocess.run(command, env=servers.environment(home), capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert written(home, result.stdout).model_key == written(home, train(*arguments, "--out", "alone")).model_key


def test_two_nodes_end_with_the_weights_of_one_process_though_a_worker_is_killed(train, taught, home, tmp_path):
    arguments = ("esma", taught[1], "--model", taught[0], *FULL, "--steps", 30)
    alone = written(home, train(*arguments, "--out", "alone"))
    (own := tmp_path / "trainer").mkdir()
    log = own / "log"
    with two_nodes(tmp_path, own) as cluster, log.open("w") as output:
        placed = ("--workers", 2, "--ray-address", cluster.address, "--out", own / "run")
        command = [*cluster.entry, sys.executable, "-m", "trainer", *map(str, (*arguments, *placed))]
        environment = servers.environment(own / "home") | cluster.environment
        process = subprocess.Popen(command, env=environment, cwd=own, stdout=output, stderr=output)
        try:
            servers.wait_until(lambda: len(steps_in(own / "run")) > 2 or process.poll() is not None, seconds=300)
            assert [len(cluster.workers(node)) for node in (0, 1)] == [1, 1], log.read_text()
            cluster.workers(1)[0].kill()
            assert process.wait(300) == 0, log.read_text()
        finally:
            process.terminate()
    assert "A worker died" in log.read_text()
    assert written(own / "home", log.read_text()).model_key == alone.model_key


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--scope", "meta", "--workers", 2), "are for --scope full"),
        (("--scope", "full", "--method", "gradient", "--workers", 2), "runs in one process"),
        (("--scope", "full", "--engine", "vllm"), "vLLM is not installed"),
        (("--scope", "adapter", "--method", "gradient"), "needs a copy of the model"),
    ],
)
def test_a_placement_that_cannot_work_is_refused_at_once(train, flags, cause):
    assert cause in train("esma", "starter", *flags, fails=True)
