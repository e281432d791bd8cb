"""The reader's logits and states for each claim of a run. A claim costs over a second on a CPU, so it is read once."""

import asyncio
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from knowsvc.common.files import PRIVATE, replacing
from knowsvc.common.identity import digest
from knowsvc.engines.encoders import Pair, Rows
from knowsvc.engines.loaded_encoders import LoadedEncoders

# A kill loses no more reading than this.
_SAVING_SECONDS = 60


class KeptStates:
    def __init__(self) -> None:
        self.rows: dict[str, Rows] = {}
        # Two replies that are read at once often share a claim.
        self.reading = asyncio.Lock()
        self._path: Path | None = None
        self._saved_at = time.monotonic()

    @contextmanager
    def saved_in(self, path: Path) -> Iterator[None]:
        """A damaged file only costs its claims another reading."""
        with suppress(OSError, SafetensorError):
            self.rows |= load_file(path)
        self._path, before = path, len(self.rows)
        try:
            yield
        finally:
            if len(self.rows) > before:
                self._save()
            self._path = None

    def add(self, rows: Iterable[tuple[str, Rows]]) -> None:
        self.rows.update(rows)
        if time.monotonic() - self._saved_at >= _SAVING_SECONDS:
            self._save()

    def _save(self) -> None:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path, PRIVATE) as draft:
                save_file(self.rows, draft, metadata={"format": "1"})
        self._saved_at = time.monotonic()


class KeepingEncoders(LoadedEncoders):
    def __init__(self, kept: KeptStates, encoder: str, reader: str | None, device: str) -> None:
        super().__init__(encoder, reader, device)
        self._kept = kept

    async def read(self, pairs: Sequence[Pair]) -> Rows:
        rows, keys = self._kept.rows, [digest(json.dumps(pair)) for pair in pairs]
        async with self._kept.reading:
            if new := {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in rows}:
                self._kept.add(zip(new, await super().read(list(new.values())), strict=True))
        return np.stack([rows[key] for key in keys])
