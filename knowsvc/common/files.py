"""List and copy files, and write them so that neither a kill nor a full disk leaves one half written."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

# The modes of new files, before the umask. One that holds users' text is its owner's alone, as the database is.
ORDINARY = 0o666
PRIVATE = 0o600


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
def replacing(path: Path, mode: int = ORDINARY) -> Iterator[Path]:
    """A file that becomes `path` whole, or not at all. It takes one writer at a time.

    Where blocks are nested, and the innermost holds all the writing, no file is replaced until all are written.
    """
    draft = draft_of(path)
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode)
        yield draft
        _flush(draft)
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """Where `replacing` writes. A kill leaves it behind, and the next try takes it over."""
    return path.with_name(f".{path.name}.tmp")


def open_lines(path: Path) -> None:
    """Make a private file ready for `append_line`. Half a line, which a kill can leave, is taken off."""
    path.touch(PRIVATE)
    with path.open("r+b") as file:
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


def append_line(path: Path, line: bytes) -> None:
    """Add all of the line or none, so that no later one is joined to half of it."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(line + b"\n")
    except OSError as error:
        os.truncate(path, size)
        error.filename = str(path)
        raise


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
