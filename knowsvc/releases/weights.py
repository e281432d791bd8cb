"""A release's weights as a checkpoint that an engine can load, checked before any engine sees them."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from knowsvc.errors import ReleaseError
from knowsvc.releases.format import BASE, PATCH, Release


@dataclass(frozen=True)
class Weights:
    # Releases with equal keys swap with no reload and no pause.
    key: str
    folder: Path | None = field(compare=False)
    # Keeps a patched checkpoint on disk for as long as a failed swap might need it back.
    scratch: object = field(default=None, compare=False)


def weights_key(release: Release) -> str:
    return release.manifest.content_key(files) if (files := release.weight_files()) else BASE


def prepare(release: Release, base: Path | None) -> Weights:
    from knowsvc.releases import checkpoints, patches

    if base is None:
        raise ReleaseError("the base model's checkpoint is not on this disk, so a failed swap could not be undone")
    folder, scratch = release.model_folder, None
    if "patch" in release.manifest.parts:
        scratch = tempfile.TemporaryDirectory(prefix="knowsvc-patched-")
        folder = Path(scratch.name)
        patches.apply(release.model_folder / PATCH, base, folder)
    checkpoints.check(folder, base)
    return Weights(weights_key(release), folder, scratch)
