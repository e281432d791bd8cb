"""Where calibrations are kept: those that ship in the package, and those that were fitted in a home."""

from importlib.resources import files
from pathlib import Path

from knowsvc.calibration.heads import Calibration
from knowsvc.common.files import replacing
from knowsvc.common.identity import ModelIdentity
from knowsvc.protocol import DEFAULT_PROFILE


class CalibrationStore:
    """A home's calibrations, by the key of the weights that each was fitted on, a profile's name and a version."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "calibrations"

    def path(self, weights: str, version: str, profile: str = DEFAULT_PROFILE) -> Path:
        return self._folder / weights / profile / f"{version}.json"

    def add(self, calibration: Calibration, weights: str, version: str, profile: str = DEFAULT_PROFILE) -> Path:
        """A version is written once, so that a rollback finds it as it was."""
        path = self.path(weights, version, profile)
        if path.exists():
            raise FileExistsError(f"{path} already exists")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(calibration.model_dump_json(indent=1), encoding="utf-8")
        return path


def shipped_calibration(model: ModelIdentity) -> Calibration | None:
    for path in (files("knowsvc.calibration") / "shipped").iterdir():
        calibration = Calibration.model_validate_json(path.read_bytes())
        if calibration.mismatch(model) is None:
            return calibration
    return None
