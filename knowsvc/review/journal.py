"""Verdicts on their way to the database, kept in files of the home, so that a server that is killed loses none.

A line costs one write and no sync, so it outlives the process, though not the machine. The files hold no text.
"""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic_core import from_json, to_json

from knowsvc.protocol import Json

logger = logging.getLogger(__name__)

# The format's version is in the name, so that a release leaves alone a file that it cannot read.
_SUFFIX = ".1.jsonl"


class Segment:
    """One file of rows of `verdicts`. Whoever holds its lock answers for them."""

    def __init__(self, path: Path) -> None:
        """Raises `TimeoutError` where the file is a running server's."""
        self.path = path
        self._lock = FileLock(f"{path}.lock", blocking=False, thread_local=False)
        self._lock.acquire()

    def append(self, row: Json) -> None:
        # The line end comes first, so that a line which a full disk has cut off spoils no other.
        with open(self.path, "ab", opener=_private) as file:
            file.write(b"\n" + to_json(row, inf_nan_mode="null"))

    def rows(self) -> list[Json]:
        rows = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(ValueError):
                rows.append(from_json(line))
        return rows

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
        Path(self._lock.lock_file).unlink(missing_ok=True)
        self.release()

    def release(self) -> None:
        self._lock.release()


class Journal:
    """One server's segments: the one that it writes to, and one whose rows are being written to the database."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "journal"
        self._open: Segment | None = None
        self._sealed: Segment | None = None
        self._is_failing = False

    def append(self, row: Json) -> None:
        """A home that cannot be written costs this protection, and no request."""
        try:
            if self._open is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._open = Segment(self._folder / f"{secrets.token_hex(8)}{_SUFFIX}")
            self._open.append(row)
        except OSError as error:
            if not self._is_failing:
                logger.warning("Cannot write to %s, so a kill would lose the newest verdicts: %s", self._folder, error)
            self._is_failing = True
        else:
            self._is_failing = False

    def seal(self) -> None:
        """Set the rows so far aside. While the database is down, no more join those that were set aside."""
        if self._sealed is None:
            self._sealed, self._open = self._open, None

    def delete_sealed(self) -> None:
        if self._sealed:
            self._sealed.delete()
            self._sealed = None

    def abandoned(self) -> Iterator[Segment]:
        """Those of servers that have stopped, each locked as it is reached."""
        own = {segment.path for segment in (self._open, self._sealed) if segment}
        for path in sorted(set(self._folder.glob(f"*{_SUFFIX}")) - own):
            with suppress(OSError):  # It is locked, or another user's.
                yield Segment(path)

    def close(self) -> None:
        """Leave what the database has not taken to the next server."""
        for segment in filter(None, (self._open, self._sealed)):
            segment.release()
        self._open = self._sealed = None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
