"""Carry over a stopped run that was training a meta adapter on the last layer, as run folders of format 1 may hold."""

from collections.abc import Sequence
from pathlib import Path

import torch

from knowsvc.training.data import Row
from trainer.checkpoint import read_tensors, save_tensors
from trainer.esma.meta import MetaScope
from trainer.journal import CHECKPOINT

_ACTIVATIONS = "activations.safetensors"
# With these, `_features` gives the coordinates that such a checkpoint is in.
_COMPONENTS, _REACH, _RIDGE = 256, 3, 0.1


def carry_over(folder: Path, scope: MetaScope, rows: Sequence[Row]) -> None:
    """Put in its checkpoint the readout that says most nearly what the adapter said on its training `rows`."""
    done, stored = read_tensors(folder / CHECKPOINT)
    adapter = next((tensor for name, tensor in stored if name == "readout"), None)
    if adapter is None:
        return
    inputs = dict(read_tensors(folder / _ACTIVATIONS)[1])["inputs"].double()
    rows = [row for row in rows if row.correct is not None and "meta_yes" in row.signals][: len(inputs)]
    untrained = torch.zeros(len(inputs), dtype=torch.float64)
    untrained[: len(rows)] = torch.tensor([row.signals["meta_log_odds"] for row in rows])
    log_odds = untrained + _features(inputs, untrained) @ adapter.double()
    said = dict(zip((row.key for row in rows), log_odds.tolist(), strict=False))
    known = [at for at, row in enumerate(scope.rows) if row.key in said]
    features, wanted = scope.features[known], torch.tensor([said[scope.rows[at].key] for at in known])
    nearest = torch.linalg.solve(features.T @ features + _RIDGE * torch.eye(features.shape[1]), features.T @ wanted)
    save_tensors(folder / CHECKPOINT, dict.fromkeys(scope.weights.master, nearest), done)


def _features(inputs: torch.Tensor, untrained: torch.Tensor) -> torch.Tensor:
    """A constant, an estimate of the `untrained` log-odds, and the principal components."""
    mean, spread = inputs.mean(0), inputs.std(0)
    spread += 0.05 * spread.median() + 1e-8
    standard = (inputs - mean) / spread
    scores, strengths, directions = torch.linalg.svd(standard, full_matrices=False)
    own_view = strengths / (strengths**2 + _RIDGE * len(inputs)) * (untrained @ scores) @ directions
    total = (strengths[:_COMPONENTS].square().sum() / len(inputs) + 1e-8).sqrt()
    basis = torch.cat([own_view[None], directions[:_COMPONENTS] * _REACH / total])
    return torch.cat([torch.ones(len(inputs), 1), standard @ basis.T], 1)
