"""The releases in one home, and which of them is active for each model."""

import json
import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from knowsvc.calibration.heads import Calibration
from knowsvc.common.files import copy_files, files_in, replacing, staged
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import NotFoundError, ReleaseError
from knowsvc.protocol import Json
from knowsvc.releases import format as fmt
from knowsvc.releases.format import BASE, Manifest, Release, SeenQuestions

logger = logging.getLogger(__name__)


class History(BaseModel):
    """The releases promoted for one model, oldest first. With none, `base` is active."""

    format: Literal[1] = 1
    model: ModelIdentity
    promoted: list[str] = []

    @property
    def active(self) -> str:
        return self.promoted[-1] if self.promoted else BASE

    def promote(self, release_id: str) -> None:
        if release_id != self.active:
            self.promoted.append(release_id)

    def step_back(self) -> None:
        if not self.promoted:
            raise ReleaseError(f"There is nothing to roll back: no release of {self.model.name} was promoted")
        self.promoted.pop()


class Registry:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._releases = home / "releases"
        self._histories = home / "active"

    def manifests(self) -> list[Manifest]:
        """Oldest first. One damaged folder does not hide the others."""
        manifests = []
        for folder in self._releases.glob("[!.]*/"):
            try:
                manifests.append(fmt.read_manifest(folder))
            except ReleaseError as error:
                logger.warning("%s", error)
        return sorted(manifests, key=lambda manifest: manifest.created)

    def open(self, release_id: str) -> Release:
        if not fmt.is_plain_name(release_id) or not (self._releases / release_id).is_dir():
            raise NotFoundError(f"There is no release {release_id!r}", code="release_not_found")
        release = Release.open(self._releases / release_id)
        if release.manifest.id != release_id:
            raise ReleaseError(f"The folder of release {release_id} holds release {release.manifest.id}")
        return release

    def ruling(self, release_id: str) -> str | None:
        """What the gate made of a release, if a trainer made it. This reads no weights, and so checks nothing."""
        try:
            gate = json.loads((self._releases / release_id / fmt.EVALUATION).read_bytes())["gate"]
        except (OSError, ValueError, KeyError):
            return None
        return "skipped" if "skipped" in gate else "passed" if gate["passed"] else "refused"

    def create(
        self,
        calibration: Calibration,
        *,
        evaluation: Json,
        questions: SeenQuestions,
        parent: str,
        made_by: str,
        model_files: Mapping[str, Path] = {},
    ) -> Release:
        created = datetime.now(UTC)
        release_id = f"{created:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        with staged(self._releases / release_id) as folder:
            copy_files(model_files, folder)
            (folder / fmt.CALIBRATION).write_text(calibration.model_dump_json(indent=1), encoding="utf-8")
            (folder / fmt.EVALUATION).write_text(json.dumps(evaluation, indent=1))
            (folder / fmt.QUESTIONS).write_text(json.dumps({part: sorted(seen) for part, seen in questions}))
            manifest = Manifest(
                id=release_id,
                created=created,
                parent=parent,
                made_by=made_by,
                model=calibration.model,
                parts=fmt.parts_of(model_files),
                files={name: fmt.checksum(path) for name, path in files_in(folder).items()},
            )
            (folder / fmt.MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        return self.open(release_id)

    def export(self, release_id: str, target: Path) -> Release:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise ReleaseError(f"{target} already exists, and is not an empty folder")
        release = self.open(release_id)
        with staged(target) as folder:
            copy_files(_files_of(release), folder)
            if "patch" in release.manifest.parts:
                from knowsvc.releases import checkpoints, patches

                # Beside the release's own files, and unlisted: an import leaves these out.
                patches.apply(release.folder / fmt.PATCH, checkpoints.fetch(release.manifest.model), folder)
        return release

    def add(self, source: Path) -> Release:
        """Import a release's folder. The same release again changes nothing."""
        release = Release.open(source)
        target = self._releases / release.manifest.id
        if not target.exists():
            with staged(target) as folder:
                copy_files(_files_of(release), folder)
        imported = self.open(release.manifest.id)
        if imported.manifest != release.manifest:
            raise ReleaseError(f"This home already has a different release {release.manifest.id}")
        return imported

    def histories(self) -> list[History]:
        return [_read_history(path) for path in sorted(self._histories.glob("*.json"))]

    def history(self, model: ModelIdentity) -> History:
        path = self._histories / f"{model.key}.json"
        return _read_history(path) if path.exists() else History(model=model)

    @contextmanager
    def editing(self, model: ModelIdentity) -> Iterator[History]:
        """The model's history, locked against other processes, and saved unless the block raises."""
        self._histories.mkdir(parents=True, exist_ok=True)
        path = self._histories / f"{model.key}.json"
        with FileLock(path.with_suffix(".lock")):
            history = self.history(model)
            yield history
            with replacing(path) as draft:
                draft.write_text(history.model_dump_json(indent=1), encoding="utf-8")


def _read_history(path: Path) -> History:
    try:
        return History.model_validate_json(path.read_bytes())
    except ValidationError:
        raise ReleaseError(f"{path} is damaged, or from a newer knowsvc. Without it, `base` is active") from None


def _files_of(release: Release) -> dict[str, Path]:
    return {name: release.folder / name for name in (*release.manifest.files, fmt.MANIFEST)}
