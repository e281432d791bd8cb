"""What `--scope meta` evolves, on simulated states."""

import json
import shutil

import numpy as np
import pytest
import torch

from knowsvc.calibration.examples import PooledStates
from knowsvc.errors import DataError
from knowsvc.releases.readouts import read_readout
from knowsvc.settings import Settings
from knowsvc.training.data import Outcome
from knowsvc.training.data.meta_pass import with_readout
from knowsvc.training.model import ModelSource, Parent
from tests.compatibility.make_stored import STORED
from tests.support.rows import MODEL, simulated_rows
from trainer.checkpoint import read_tensors
from trainer.esma import last_layer, loop
from trainer.esma.meta import MetaScope
from trainer.esma.noise import Move
from trainer.esma.recipe import Recipe
from trainer.journal import CHECKPOINT, RunJournal

DEPTHS = (2, 4, 6)
BASE = Parent(ModelSource(Settings(), MODEL))


def rows_of(task, count, depth, seed=0):
    """The state at `depth` tells whether the answer is right, along a direction of the task's own."""
    draw, direction, rows = np.random.default_rng(seed), np.random.default_rng(depth).normal(size=32) / 3, []
    for row in simulated_rows(count, seed=f"{task} {seed}"):
        states = draw.normal(size=(3, 32)) + 5
        states[DEPTHS.index(depth)] += row.correct * direction
        rows.append(row.model_copy(update={"task": task, "states": PooledStates.pack({"meta": states}, DEPTHS, 4)}))
    return rows


@pytest.mark.parametrize("method", ["evolution", "gradient"])
async def test_each_task_gets_its_own_depth_and_its_readout_holds_on_new_rows(tmp_path, method):
    scope = MetaScope([*rows_of("recall", 300, 4), *rows_of("grounded", 200, 6), *rows_of("choice", 30, 2)], BASE)
    await loop.train(
        scope,
        Recipe.of("meta", method, steps=30 if method == "evolution" else 300),
        RunJournal(tmp_path, lambda _: None),
        600,
    )
    scope.save(tmp_path)
    readout = read_readout(tmp_path)

    assert scope.depths == {"recall": 4, "grounded": 6}
    (scored,) = await scope.score([Move(0, 0)], list(range(len(scope))))
    assert Outcome.of([with_readout(row, readout) for row in scope.rows]).meta_yes == pytest.approx(
        scored.meta_yes, abs=1e-4
    )
    for task, depth in scope.depths.items():
        figures = Outcome.of([with_readout(row, readout) for row in rows_of(task, 300, depth, seed=1)]).figures()
        assert figures["auroc"] > 0.75 and figures["d_prime"] > 0.9
    (other,) = rows_of("choice", 1, 2)
    assert with_readout(other, readout) == other


def test_rows_that_have_nothing_to_teach_are_named():
    with pytest.raises(DataError, match="gave no hidden states"):
        MetaScope(simulated_rows(20), BASE)
    with pytest.raises(DataError, match="not both right and wrong"):
        MetaScope([row for row in rows_of("recall", 40, 2) if row.correct], BASE)


async def test_a_stopped_run_on_the_last_layer_goes_on_from_what_it_had_learnt(tmp_path):
    shutil.copytree(STORED / "0.1.0" / "esma-meta", tmp_path, dirs_exist_ok=True)
    rows = rows_of("recall", json.loads((tmp_path / "run.json").read_text())["training_rows"], 4)
    inputs = dict(read_tensors(tmp_path / "activations.safetensors")[1])["inputs"].double()
    untrained = torch.tensor([row.signals["meta_log_odds"] for row in rows], dtype=torch.float64)
    said = (
        untrained
        + last_layer._features(inputs, untrained) @ dict(read_tensors(tmp_path / CHECKPOINT)[1])["readout"].double()
    )

    scope = MetaScope(rows, BASE)
    for _ in range(2):
        last_layer.carry_over(tmp_path, scope, rows)
    done, tensors = read_tensors(tmp_path / CHECKPOINT)
    assert done == 2
    assert (scope.features @ dict(tensors)["readouts"]).tolist() == pytest.approx(said.tolist(), abs=0.4)
    assert said.std() > 1
