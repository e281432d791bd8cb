"""A sparse change to a base model: for each tensor, one bit per weight, and the new values where it is set."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from knowsvc.errors import ReleaseError
from knowsvc.releases.checkpoints import Checkpoint

_BESIDE_WEIGHTS = ("*config.json", "tokenizer*", "vocab*", "merges.txt", "*tokens*.json", "*.jinja")
# The most that applying a patch holds in memory.
_SHARD_BYTES = 2 * 2**30


def write(path: Path, changes: Iterable[tuple[str, torch.Tensor, torch.Tensor]]) -> None:
    """`changes` has each tensor's name, its new weights, and which of them to keep."""
    tensors = {}
    for name, weights, kept in changes:
        tensors[f"{name}:mask"] = torch.from_numpy(np.packbits(kept.numpy()))
        # Values, and not differences: adding one back would round.
        tensors[f"{name}:values"] = weights[kept]
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path)


def apply(path: Path, base: Path, target: Path) -> None:
    """Write the patched model into `target`, as a checkpoint that is complete in itself."""
    index: dict[str, str] = {}
    try:
        for number, shard in enumerate(_shards(_patched(path, Checkpoint(base))), 1):
            file = f"model-{number:05}.safetensors"
            save_file(shard, target / file, metadata={"format": "pt"})
            index |= dict.fromkeys(shard, file)
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise ReleaseError(f"its patch does not fit the model: {error}") from None
    (target / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": index}))
    for source in {found for pattern in _BESIDE_WEIGHTS for found in base.glob(pattern)}:
        shutil.copyfile(source, target / source.name)


def _patched(path: Path, base: Checkpoint) -> Iterator[tuple[str, torch.Tensor]]:
    patch = safe_open(path, "pt")
    for name in sorted({key.rpartition(":")[0] for key in patch.keys()}):  # noqa: SIM118
        values, untouched = patch.get_tensor(f"{name}:values"), base[name]
        weights = untouched.to(torch.promote_types(values.dtype, untouched.dtype), copy=True)
        kept = np.unpackbits(patch.get_tensor(f"{name}:mask").numpy(), count=weights.numel())
        weights.view(-1)[torch.from_numpy(kept).bool()] = values.to(weights.dtype)
        yield name, weights


def _shards(tensors: Iterable[tuple[str, torch.Tensor]]) -> Iterator[dict[str, torch.Tensor]]:
    shard: dict[str, torch.Tensor] = {}
    for name, tensor in tensors:
        if shard and tensor.nbytes + sum(held.nbytes for held in shard.values()) > _SHARD_BYTES:
            yield shard
            shard = {}
        shard[name] = tensor
    yield shard
