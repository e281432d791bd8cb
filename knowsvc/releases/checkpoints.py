"""Read transformers checkpoints one tensor at a time, so that no check needs a second model's memory."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from knowsvc.common.identity import ModelIdentity
from knowsvc.engines.describe import fingerprint, locate
from knowsvc.engines.hub import explained
from knowsvc.errors import ReleaseError

# A checkpoint may leave this out where it is tied to the embeddings.
_HEAD = "lm_head.weight"


class Checkpoint(Mapping[str, torch.Tensor]):
    def __init__(self, folder: Path) -> None:
        try:
            files = [safe_open(path, "pt") for path in sorted(folder.glob("model*.safetensors"))]
        except (OSError, SafetensorError) as error:
            raise ReleaseError(f"the weights in {folder} cannot be read: {error}") from None
        if not files:
            raise ReleaseError(f"{folder} holds no weights in safetensors")
        self._files = {name: file for file in files for name in file.keys()}  # noqa: SIM118

    def __getitem__(self, name: str) -> torch.Tensor:
        tensor: torch.Tensor = self._files[name].get_tensor(name)
        return tensor

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def shapes(self) -> dict[str, list[int]]:
        return {name: file.get_slice(name).get_shape() for name, file in self._files.items()}


def check(folder: Path, base: Path) -> None:
    """Refuse weights that are not finite, or not of the base model's shapes."""
    weights = Checkpoint(folder)
    shapes, expected = weights.shapes(), Checkpoint(base).shapes()
    for name in sorted((shapes.keys() | expected.keys()) - {_HEAD}):
        if name not in shapes:
            raise ReleaseError(f"its weights lack {name}")
        if shapes[name] != expected.get(name):
            raise ReleaseError(f"its weights are another model's: {name} does not fit")
    for name, tensor in weights.items():
        if not tensor.isfinite().all():
            raise ReleaseError(f"its weights hold values that are not finite, in {name}")


def fetch(model: ModelIdentity) -> Path:
    """The folder of the very weights that a release was made for."""
    from huggingface_hub import snapshot_download

    folder, _ = locate(model.name, model.revision, None)
    # The hub is asked only for what is not here, since it may be out of reach.
    if folder is None or fingerprint(folder) is None:
        with explained(model.name):
            wanted = ["model*.safetensors", "*.json", "*.jinja", "*.model", "*.txt"]
            folder = Path(snapshot_download(model.name, revision=model.revision, allow_patterns=wanted))
    if fingerprint(folder) != model.weights:
        raise ReleaseError(f"{model.name} no longer holds the weights that the release was made for")
    return folder
