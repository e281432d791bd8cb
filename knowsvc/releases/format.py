"""A release on disk: an immutable folder with a manifest, and a checksum for each of its files.

A refit is a release that only calibrates anew. Its manifest lists the same files as any other, but its calibration is
in the home's store, and its weights and adapters stay in the folder of the release that brought them.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Final, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.store import CalibrationStore
from knowsvc.common.files import copy_files
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.common.profiles import NAME_PATTERN
from knowsvc.errors import ReleaseError
from knowsvc.protocol import DEFAULT_PROFILE, Json

# Format 2 may have a meta readout, and format 3 a reader adapter. A release is written in the lowest that holds it.
FORMAT: Final = 3
BASE = "base"
REFITTED_BY = "calibrate"
MANIFEST = "manifest.json"
CALIBRATION = "calibration.json"
EVALUATION = "evaluation.json"
QUESTIONS = "questions.json"
REFIT = "refit.json"
REFERENCE = "probe.json"
DIRECT_ADAPTER = "direct_adapter"
META_ADAPTER = "meta_adapter"
META_READOUT = "meta_readout.json"
READER_ADAPTER = "reader_adapter.json"
# Its presence says that the model writes a confidence after each sentence.
STATED_CONFIDENCE = "stated_confidence.json"
PATCH = "patch/changes.safetensors"

# What a release changes in the model. Full weights are a transformers checkpoint at the top of its folder.
Part = Literal[
    "weights", "patch", "direct_adapter", "meta_adapter", "meta_readout", "stated_confidence", "reader_adapter"
]

_OWN = {CALIBRATION, EVALUATION, QUESTIONS}
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_Model = TypeVar("_Model", bound=BaseModel)


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1, 2, 3] = 1
    id: str
    created: datetime
    parent: str
    made_by: str
    model: ModelIdentity
    # The profile whose rows its calibration was fitted on.
    profile: str = Field(DEFAULT_PROFILE, pattern=f"^{NAME_PATTERN}$")
    parts: list[Part] = []
    # Each file's SHA-256.
    files: dict[str, str]

    @property
    def is_trained(self) -> bool:
        """Whether it brought weights or adapters, and is no refit of another release's."""
        return bool(self.parts) and self.made_by != REFITTED_BY

    @property
    def has_reference(self) -> bool:
        """Whether it changes the served model, so that a swap has logprobs to verify."""
        return bool(set(self.parts) - {"reader_adapter"})

    @property
    def model_files(self) -> dict[str, str]:
        """The checksums of its parts and of its reference logprobs."""
        return {name: checksum for name, checksum in self.files.items() if name not in _OWN}

    @property
    def model_key(self) -> str:
        """Equal for two releases of one model that change it in the same way, whatever their calibrations."""
        return self.content_key(self.model_files.keys() - {REFERENCE}) if self.parts else BASE

    @property
    def store_key(self) -> str:
        """The key of its weights, adapters included, in the store of calibrations."""
        return f"{self.model.key}-{self.model_key}"

    def content_key(self, names: Iterable[str]) -> str:
        """Equal for two releases that hold the same bytes under these names."""
        return digest(" ".join(self.files[name] for name in sorted(names)))


class Refit(BaseModel):
    """The mark of a refit in a home. An export has none, since it holds every file."""

    format: Literal[1] = 1
    # The release whose folder holds the weights and adapters, or `base`.
    weights_in: str = Field(pattern=f"^{_NAME.pattern}$")


class ReferenceLogprobs(BaseModel):
    """The logprobs that a release gave some tokens when it was trained. An engine that loads it must agree."""

    tokens: list[int]
    dtype: str
    # Of each token but the first; then of the last again, through the meta adapter, if there is one.
    logprobs: list[float]


class SeenQuestions(BaseModel):
    """Hashes of the questions that a release or its ancestors learnt from."""

    fitted: set[str] = set()
    trained: set[str] = set()

    def __or__(self, other: "SeenQuestions") -> "SeenQuestions":
        return SeenQuestions(fitted=self.fitted | other.fitted, trained=self.trained | other.trained)


@dataclass(frozen=True)
class Release:
    """A release whose files matched their checksums when it was opened."""

    folder: Path
    manifest: Manifest
    calibration: Calibration
    # The folder that holds its weights and adapters.
    model_folder: Path
    # Where each file of the manifest is.
    paths: dict[str, Path]

    @classmethod
    def open(cls, folder: Path, *, check_model: bool = True) -> "Release":
        """Without `check_model`, its weights and adapters must exist, but they are not read."""
        manifest, model_folder = read_manifest(folder), model_folder_of(folder)
        for name in (_OWN | ({REFERENCE} if manifest.has_reference else set())) - manifest.files.keys():
            raise ReleaseError(f"Release {manifest.id} is damaged: its manifest does not list {name}")
        paths = {name: (folder if name in _OWN else model_folder) / name for name in manifest.files}
        if model_folder != folder:
            store = CalibrationStore(model_folder.parent.parent)
            paths[CALIBRATION] = store.path(manifest.store_key, manifest.id, manifest.profile)
        for name, path in paths.items():
            shown = name if path == folder / name else f"{name} ({path})"
            if not all(map(is_plain_name, name.split("/"))) or not path.is_file():
                raise ReleaseError(f"Release {manifest.id} is damaged: {shown} is missing")
            if (check_model or name in (*_OWN, REFERENCE)) and checksum(path) != manifest.files[name]:
                raise ReleaseError(f"Release {manifest.id} is damaged: {shown} does not match its checksum")
        return cls(folder, manifest, _read(Calibration, paths[CALIBRATION]), model_folder, paths)

    def evaluation(self) -> Json:
        evaluation: Json = json.loads((self.folder / EVALUATION).read_bytes())
        return evaluation

    def questions(self) -> SeenQuestions:
        return _read(SeenQuestions, self.folder / QUESTIONS)

    def reference(self) -> ReferenceLogprobs:
        return _read(ReferenceLogprobs, self.paths[REFERENCE])

    def model_files(self) -> dict[str, Path]:
        """The files of its parts and its reference logprobs, by their names in the release."""
        return {name: self.paths[name] for name in sorted(self.manifest.model_files)}

    def weight_files(self) -> dict[str, Path]:
        others = (REFERENCE, DIRECT_ADAPTER, META_ADAPTER, META_READOUT, STATED_CONFIDENCE, READER_ADAPTER)
        return {name: path for name, path in self.model_files().items() if name.partition("/")[0] not in others}

    def copy_parts(self, folder: Path, *parts: str) -> None:
        """Those that it has of these files and folders, for a release that is made from it."""
        copy_files({name: path for name, path in self.model_files().items() if name.partition("/")[0] in parts}, folder)

    @property
    def model_key(self) -> str:
        return self.manifest.model_key

    @property
    def changes_answers(self) -> bool:
        return bool(set(self.manifest.parts) - {"meta_adapter", "meta_readout", "reader_adapter"})


def read_manifest(folder: Path) -> Manifest:
    manifest = _read(Manifest, folder / MANIFEST)
    if not is_plain_name(manifest.id) or manifest.id == BASE:
        raise ReleaseError(f"{folder / MANIFEST} is damaged: {manifest.id!r} is not a release id")
    return manifest


def model_folder_of(folder: Path) -> Path:
    """The folder that holds the weights and adapters of the release in `folder`."""
    if not (folder / REFIT).exists():
        return folder
    return folder.absolute().parent / _read(Refit, folder / REFIT).weights_in


def parts_of(names: Collection[str]) -> list[Part]:
    marks: dict[Part, str] = {
        "weights": "config.json",
        "patch": PATCH,
        "direct_adapter": f"{DIRECT_ADAPTER}/adapter_config.json",
        "meta_adapter": f"{META_ADAPTER}/adapter_config.json",
        "meta_readout": META_READOUT,
        "stated_confidence": STATED_CONFIDENCE,
        "reader_adapter": READER_ADAPTER,
    }
    return [part for part, name in marks.items() if name in names]


def is_plain_name(name: str) -> bool:
    """Whether it names something inside a folder, and is no path."""
    return _NAME.fullmatch(name) is not None


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read(model: type[_Model], path: Path) -> _Model:
    try:
        return model.model_validate_json(path.read_bytes())
    except OSError as error:
        raise ReleaseError(f"Cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and first["type"] == "literal_error":
            message = f"{path} has format {first['input']}, and this knowsvc reads up to {FORMAT}: upgrade it"
            raise ReleaseError(message) from None
        where = ".".join(map(str, first["loc"]))
        raise ReleaseError(f"{path} is damaged: {where} {first['msg']}") from None
