"""List and copy files, and write them so that a kill leaves none half written."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def files_in(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    """Copies, and not links: damage to one release must not reach the one that a rollback needs."""
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A folder that becomes `target` whole, or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=target.parent) as staging:
        folder = Path(staging, "release")
        folder.mkdir()
        yield folder
        for path in files_in(folder).values():
            _flush(path)
        folder.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file that becomes `path` whole, or not at all. It takes one writer at a time."""
    draft = path.with_suffix(".tmp")
    yield draft
    _flush(draft)
    draft.replace(path)


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
