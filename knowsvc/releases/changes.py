"""Who promoted or rolled back what in a home, and when."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from knowsvc.common.files import append_line, open_lines

logger = logging.getLogger(__name__)

Action = Literal["promote", "rollback"]
THE_SERVER = "the server"
_FILE = "active/changes.jsonl"


class Change(BaseModel):
    format: Literal[1] = 1
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    by: str
    profile: str
    # The release that served the profile afterwards.
    release: str

    def record(self, home: Path) -> None:
        """The change is made by now, so a failure here must not report it as refused."""
        try:
            open_lines(home / _FILE)
            append_line(home / _FILE, self.model_dump_json().encode())
        except OSError as error:
            logger.warning("%s could not record %s: %s", home / _FILE, self, error.strerror)


def read_changes(home: Path) -> list[Change]:
    """Oldest first. One damaged line does not hide the others."""
    changes = []
    with suppress(OSError):
        for line in (home / _FILE).read_bytes().splitlines():
            with suppress(ValidationError):
                changes.append(Change.model_validate_json(line))
    return changes
