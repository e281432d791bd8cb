"""A run's folder: what the run is, and the last state that it can go on from."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

import torch
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from knowsvc import KnowsvcError
from knowsvc.training import Json, replacing

_FORMAT = "1"


class RunState(BaseModel):
    format: Literal[1] = 1
    # A run goes on only under the same.
    identity: Json
    # Settled before the first step, since a resumed run must train on the same rows.
    training_rows: int | None = None
    seconds_per_question: float = 0
    # The release that each ending of this run wrote.
    releases: dict[str, str] = {}

    @classmethod
    def stored(cls, folder: Path) -> Self | None:
        path = folder / "run.json"
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise KnowsvcError(f"{path} is damaged, or from a newer knowsvc. Give another --out") from None

    @classmethod
    def open(cls, folder: Path, identity: Json) -> Self:
        identity = json.loads(json.dumps(identity))
        state = cls.stored(folder) or cls(identity=identity)
        # A setting that a later version adds is not among the stored ones.
        for name, stored in state.identity.items():
            if identity.get(name) != stored:
                raise KnowsvcError(
                    f"{folder} holds another run: its {name} is {stored}, not {identity.get(name)}. Give another --out"
                )
        return state

    def save(self, folder: Path) -> None:
        with replacing(folder / "run.json") as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout:
        raise KnowsvcError(f"Another trainer is writing to {folder}. Give another --out") from None
    with lock:
        yield


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor], count: int) -> None:
    """`count` says how far the work has come, and is saved in the same write."""
    with replacing(path) as draft:
        save_file(dict(tensors), draft, metadata={"format": _FORMAT, "count": str(count)})


def read_tensors(path: Path) -> tuple[int, Iterator[tuple[str, torch.Tensor]]]:
    """The count, and the tensors one at a time. Nothing where there is no file."""
    if not path.exists():
        return 0, iter(())
    try:
        file = safe_open(path, "pt")
    except SafetensorError as error:
        raise KnowsvcError(f"{path} is damaged ({error}). Without it, the run starts again") from None
    if (file.metadata() or {}).get("format") != _FORMAT:
        raise KnowsvcError(f"{path} is from a newer knowsvc: upgrade it")
    return int(file.metadata()["count"]), ((name, file.get_tensor(name)) for name in file.keys())  # noqa: SIM118
