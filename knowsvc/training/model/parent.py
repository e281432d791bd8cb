"""The release that a new one is made from."""

import json
from collections.abc import Iterable
from pathlib import Path

import torch

from knowsvc.engines.encoders import is_same_reader
from knowsvc.engines.lora import Lora
from knowsvc.engines.reader_adapter import ReaderAdapter
from knowsvc.releases import patches
from knowsvc.releases.format import (
    BASE,
    DIRECT_ADAPTER,
    META_ADAPTER,
    META_READOUT,
    PATCH,
    READER_ADAPTER,
    REFERENCE,
    STATED_CONFIDENCE,
    SeenQuestions,
)
from knowsvc.releases.readouts import read_reader_adapter, read_readout, write_readout
from knowsvc.signals.readout import MetaReadout
from knowsvc.training.model.source import ModelSource


class Parent:
    """A release to train on, or `base`. It writes a child's parts into a folder, with those that the child inherits."""

    def __init__(self, source: ModelSource) -> None:
        self.source = source
        self.release = release = source.release
        self.id = release.manifest.id if release else BASE
        self.seen = release.questions() if release else SeenQuestions()
        self.changes_weights = bool(release and release.weight_files())
        self._model_name = source.identity.name if source.identity else source.settings.model

    def direct_adapter(self) -> Lora | None:
        if self.release and DIRECT_ADAPTER in self.release.manifest.parts:
            return Lora.read(self.release.model_folder / DIRECT_ADAPTER)
        return None

    def meta_readout(self) -> MetaReadout | None:
        if self.release and "meta_readout" in self.release.manifest.parts:
            return read_readout(self.release.model_folder)
        return None

    def reader_adapter(self, reader: str) -> ReaderAdapter | None:
        """If it has one for this reader."""
        adapter = read_reader_adapter(self.release.model_folder) if self.release else None
        return adapter if adapter and is_same_reader(adapter.reader, reader) else None

    def write_reader_adapter(self, folder: Path, adapter: ReaderAdapter) -> None:
        (folder / READER_ADAPTER).write_text(adapter.model_dump_json(), encoding="utf-8")
        self._inherit(folder, DIRECT_ADAPTER, META_ADAPTER, META_READOUT, STATED_CONFIDENCE, REFERENCE)

    def keep_reader_adapter(self, folder: Path) -> None:
        """No change to the model touches the reader."""
        self._inherit(folder, READER_ADAPTER)

    def write_direct_adapter(
        self, folder: Path, adapter: Lora, *, states_confidence: bool = False, readout: MetaReadout | None = None
    ) -> None:
        """Without a `readout`, the child has the parent's."""
        adapter.write(folder / DIRECT_ADAPTER, self._model_name)
        self._inherit(folder, STATED_CONFIDENCE, META_READOUT)
        if states_confidence:
            (folder / STATED_CONFIDENCE).write_text(json.dumps({"format": 1}))
        if readout:
            write_readout(folder, readout)

    def write_meta_readout(self, folder: Path, readout: MetaReadout) -> None:
        write_readout(folder, readout)
        self._inherit(folder, DIRECT_ADAPTER, META_ADAPTER, STATED_CONFIDENCE)

    def write_patch(self, folder: Path, changes: Iterable[tuple[str, torch.Tensor, torch.Tensor]]) -> None:
        """`changes` has each tensor's name, its new weights, and which of them to keep."""
        patches.write(folder / PATCH, changes)

    def _inherit(self, folder: Path, *parts: str) -> None:
        if self.release:
            self.release.copy_parts(folder, *parts)
