"""The files in which a release holds its meta readout and its reader adapter."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from knowsvc.engines.base import ServedModel
from knowsvc.engines.reader_adapter import ReaderAdapter
from knowsvc.errors import ReleaseError
from knowsvc.protocol import TaskName
from knowsvc.releases.format import META_READOUT, READER_ADAPTER
from knowsvc.signals.probes import Probe
from knowsvc.signals.readout import POOL, MetaReadout


class _Stored(BaseModel):
    format: Literal[1] = 1
    tasks: dict[TaskName, Probe] = Field(min_length=1)


def write_readout(folder: Path, readout: MetaReadout) -> None:
    (folder / META_READOUT).write_text(_Stored(tasks=readout.tasks).model_dump_json(), encoding="utf-8")


def read_readout(folder: Path) -> MetaReadout | None:
    path = folder / META_READOUT
    return _parsed(path.read_bytes()) if path.exists() else None


def read_reader_adapter(folder: Path) -> ReaderAdapter | None:
    path = folder / READER_ADAPTER
    try:
        return ReaderAdapter.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise ReleaseError(f"its {READER_ADAPTER} is damaged, or from a newer knowsvc: {cause}") from None


def load_readout(folder: Path, model: ServedModel) -> MetaReadout | None:
    """The folder's readout, if it has one. Raises `ReleaseError` where this engine cannot serve it."""
    if readout := read_readout(folder):
        if model.no_states:
            raise ReleaseError(f"its meta adapter reads hidden states. {model.no_states}")
        try:
            model.readout_matrix(readout.readout)
        except ValueError as error:
            raise ReleaseError(f"its {META_READOUT} does not fit this model. {error}") from None
    return readout


# Engines keep a readout's weights by its identity, and every member of a population brings the same one.
@lru_cache(maxsize=4)
def _parsed(content: bytes) -> MetaReadout:
    damaged = f"its {META_READOUT} is damaged, or from a newer knowsvc"
    try:
        tasks = _Stored.model_validate_json(content).tasks
    except ValidationError as error:
        raise ReleaseError(f"{damaged}: {error.errors()[0]['msg']}") from None
    shapes = {(pool, len(each.weights)) for probe in tasks.values() for pool, each in probe.pools.items()}
    if [pool for pool, _ in shapes] != [POOL] or not all(probe.pools for probe in tasks.values()):
        raise ReleaseError(f"{damaged}: every task must read the meta pass's state, at one width")
    return MetaReadout(tasks)
