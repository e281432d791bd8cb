"""Whether a home was begun by a version of knowsvc whose servers did not calibrate themselves."""

from contextlib import suppress
from pathlib import Path

_BEGUN = "self-calibrating"


def mark_if_new(home: Path) -> None:
    """A server calls this before it writes anything else. Only such earlier versions kept no `calibrations`."""
    has_old_releases = (home / "releases").exists() and not (home / "calibrations").exists()
    if not (has_old_releases or (home / "knowsvc.db").exists()):
        with suppress(OSError):  # A home that cannot be written takes no calibration either.
            home.mkdir(parents=True, exist_ok=True)
            (home / _BEGUN).touch()


def is_inherited(home: Path) -> bool:
    return not (home / _BEGUN).exists()
