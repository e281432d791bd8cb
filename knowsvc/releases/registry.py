"""The releases in one home, and which of them is active for each model."""

import json
import logging
import secrets
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import AsyncFileLock, FileLock, Timeout
from pydantic import ValidationError

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.store import CalibrationStore
from knowsvc.common.files import copy_files, files_in, replacing, staged
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import NotFoundError, ReleaseError
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.releases import format as fmt
from knowsvc.releases.format import BASE, Manifest, Release, SeenQuestions
from knowsvc.releases.history import History

if TYPE_CHECKING:
    from knowsvc.engines.lora import Lora

logger = logging.getLogger(__name__)

# The holder of a history's lock may be draining its requests, and then loading a large model.
_LOCK_SECONDS = 900


class Registry:
    """The releases in a home, and each model's history of promotions."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._releases = home / "releases"
        self._histories = home / "active"
        self._calibrations = CalibrationStore(home)

    def manifests(self) -> list[Manifest]:
        """Oldest first. One damaged folder does not hide the others."""
        manifests = []
        for folder in self._releases.glob("[!.]*/"):
            try:
                manifests.append(fmt.read_manifest(folder))
            except ReleaseError as error:
                logger.warning("%s", error)
        return sorted(manifests, key=lambda manifest: manifest.created)

    def adapters(self) -> "list[Lora]":
        """The LoRA adapters of all releases. One that cannot be read is left out, as its release would be refused."""
        from knowsvc.engines.lora import Lora

        adapters = []
        for part in (fmt.DIRECT_ADAPTER, fmt.META_ADAPTER):
            for folder in self._releases.glob(f"[!.]*/{part}"):
                with suppress(ReleaseError):
                    adapters.append(Lora.read(folder))
        return adapters

    def manifest(self, release_id: str) -> Manifest:
        return fmt.read_manifest(self._folder(release_id))

    def open(self, release_id: str, *, check_model: bool = True) -> Release:
        release = Release.open(self._folder(release_id), check_model=check_model)
        if release.manifest.id != release_id:
            raise ReleaseError(f"The folder of release {release_id} holds release {release.manifest.id}")
        return release

    def open_beside(self, release_id: str, active_id: str) -> Release:
        """Weights and adapters that it shares with the active release were checked for that one, and are not read."""
        shared = False
        with suppress(ReleaseError):  # Damage to the active release must not bar the way to another.
            ours, theirs = map(fmt.model_folder_of, (self._folder(release_id), self._releases / active_id))
            shared = ours.name == theirs.name and release_id != active_id
        return self.open(release_id, check_model=not shared)

    def gate(self, release_id: str) -> Json:
        """What the gate found, if a trainer made the release. This reads no weights, and so checks nothing."""
        try:
            return dict(json.loads((self._releases / release_id / fmt.EVALUATION).read_bytes())["gate"])
        except (OSError, ValueError, KeyError):
            return {}

    def ruling(self, release_id: str) -> str | None:
        if not (gate := self.gate(release_id)):
            return None
        return "skipped" if "skipped" in gate else "passed" if gate["passed"] else "refused"

    def is_from_labels(self, release_id: str) -> bool:
        """Whether it is a refit on the stored labels. This reads no weights, and so checks nothing."""
        try:
            about = json.loads((self._releases / release_id / fmt.EVALUATION).read_bytes())["about"]
        except (OSError, ValueError, KeyError):
            return False
        return bool(about.get("data") == "labels")

    def is_outdated(self, release_id: str) -> bool:
        """Whether a refit would replace the word rules of its calibration. This reads no weights."""
        try:
            return self.open(release_id, check_model=False).calibration.needs_word_rules
        except ReleaseError:
            return False

    def create(
        self,
        calibration: Calibration,
        *,
        evaluation: Json,
        questions: SeenQuestions,
        parent: str,
        made_by: str,
        model_files: Mapping[str, Path] = {},
        profile: str = DEFAULT_PROFILE,
    ) -> Release:
        """A release whose folder holds all its files, its first calibration among them."""
        manifest = _new_manifest(calibration, parent, made_by, model_files, profile)
        with self._writing(manifest, evaluation, questions) as folder:
            copy_files(model_files, folder)
            (folder / fmt.CALIBRATION).write_text(calibration.model_dump_json(indent=1), encoding="utf-8")
        return self.open(manifest.id)

    def refit(
        self,
        calibration: Calibration,
        parent: Release | None,
        *,
        evaluation: Json,
        questions: SeenQuestions,
        profile: str = DEFAULT_PROFILE,
    ) -> Release:
        """A release that gives the weights of `parent` a new calibration, without copying them. None is `base`."""
        shared = parent.manifest.model_files if parent else {}
        manifest = _new_manifest(calibration, parent.manifest.id if parent else BASE, fmt.REFITTED_BY, shared, profile)
        manifest.files.update(shared)
        stored = self._calibrations.add(calibration, manifest.store_key, manifest.id, profile)
        manifest.files[fmt.CALIBRATION] = fmt.checksum(stored)
        with self._writing(manifest, evaluation, questions) as folder:
            refit = fmt.Refit(weights_in=parent.model_folder.name if parent and shared else BASE)
            (folder / fmt.REFIT).write_text(refit.model_dump_json())
        return self.open(manifest.id, check_model=False)

    def export(self, release_id: str, target: Path) -> Release:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise ReleaseError(f"{target} already exists, and is not an empty folder")
        release = self.open(release_id)
        with staged(target) as folder:
            copy_files(_files_of(release), folder)
            if "patch" in release.manifest.parts:
                from knowsvc.releases import checkpoints, patches

                # Beside the release's own files, and unlisted: an import leaves these out.
                patches.apply(release.paths[fmt.PATCH], checkpoints.fetch(release.manifest.model), folder)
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
        paths = (self._histories / f"{key}.json" for key in model.keys)
        return next((_read_history(path) for path in paths if path.exists()), None) or History(model=model)

    @contextmanager
    def editing(self, model: ModelIdentity) -> Iterator[History]:
        """The model's history, locked against other processes, and saved unless the block raises."""
        with ExitStack() as stack:
            with self._recording():
                stack.enter_context(FileLock(self._lock_file(model), _LOCK_SECONDS))
            history = self.history(model)
            yield history
            self.save(history)

    @asynccontextmanager
    async def locked(self, model: ModelIdentity) -> AsyncIterator[History]:
        """The model's history, which no other process changes while the block runs. The block must `save` it."""
        async with AsyncExitStack() as stack:
            with self._recording():
                await stack.enter_async_context(AsyncFileLock(self._lock_file(model), _LOCK_SECONDS))
            yield self.history(model)

    def save(self, history: History) -> None:
        with self._recording(), replacing(self._histories / f"{history.model.key}.json") as draft:
            draft.write_text(history.model_dump_json(indent=1), encoding="utf-8")
        for former in history.model.keys[1:]:
            (self._histories / f"{former}.json").unlink(missing_ok=True)

    def _lock_file(self, model: ModelIdentity) -> Path:
        with self._recording():
            self._histories.mkdir(parents=True, exist_ok=True)
        return self._histories / f"{model.key}.lock"

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            message = f"Another promotion in {self.home} has not ended after {_LOCK_SECONDS:g} s: try again"
            raise ReleaseError(message, code="home_locked") from None
        except OSError as error:
            raise ReleaseError(f"The change cannot be recorded in {self._histories}: {error.strerror}") from None

    def _folder(self, release_id: str) -> Path:
        if not fmt.is_plain_name(release_id) or not (self._releases / release_id).is_dir():
            raise no_such_release(release_id)
        return self._releases / release_id

    @contextmanager
    def _writing(self, manifest: Manifest, evaluation: Json, questions: SeenQuestions) -> Iterator[Path]:
        """A new release's folder. The manifest gains the checksums of what the block writes there."""
        with staged(self._releases / manifest.id) as folder:
            yield folder
            (folder / fmt.EVALUATION).write_text(json.dumps(evaluation, indent=1))
            (folder / fmt.QUESTIONS).write_text(json.dumps({part: sorted(seen) for part, seen in questions}))
            manifest.files.update(
                {name: fmt.checksum(at) for name, at in files_in(folder).items() if name != fmt.REFIT}
            )
            (folder / fmt.MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def no_such_release(release_id: str) -> NotFoundError:
    return NotFoundError(f"There is no release {release_id!r}", code="release_not_found")


def _new_manifest(
    calibration: Calibration, parent: str, made_by: str, model_files: Collection[str], profile: str
) -> Manifest:
    created, parts = datetime.now(UTC), fmt.parts_of(model_files)
    name = f"{created:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
    return Manifest(
        format=fmt.FORMAT,
        id=name,
        created=created,
        parent=parent,
        made_by=made_by,
        model=calibration.model,
        profile=profile,
        parts=parts,
        files={},
    )


def _read_history(path: Path) -> History:
    try:
        return History.model_validate_json(path.read_bytes())
    except ValidationError:
        raise ReleaseError(f"{path} is damaged, or from a newer knowsvc. Without it, `base` is active") from None
    except OSError as error:
        raise ReleaseError(f"{path} cannot be read: {error.strerror}") from None


def _files_of(release: Release) -> dict[str, Path]:
    return release.paths | {fmt.MANIFEST: release.folder / fmt.MANIFEST}
