"""Where calibrations are kept: those that ship in the package, and those that were fitted in a home."""

from importlib.resources import files
from pathlib import Path

from knowsvc.calibration.heads import Calibration
from knowsvc.common.files import replacing
from knowsvc.common.identity import ModelIdentity
from knowsvc.protocol import DEFAULT_PROFILE

SHIPPED_QUESTIONS = "questions.txt"
_SHIPPED = files("knowsvc.calibration") / "shipped"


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
    for path in _SHIPPED.iterdir():
        calibration = Calibration.model_validate_json(path.read_bytes()) if path.name.endswith(".json") else None
        if calibration and calibration.mismatch(model) is None:
            return calibration
    return None


def shipped_questions(model: ModelIdentity) -> set[str]:
    """The hashes of those held-out questions that the model's shipped calibration may have been fitted on."""
    return set((_SHIPPED / SHIPPED_QUESTIONS).read_text().split()) if shipped_calibration(model) else set()
