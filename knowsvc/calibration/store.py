"""Where calibrations are kept."""

from importlib.resources import files

from knowsvc.calibration.heads import Calibration
from knowsvc.common.identity import ModelIdentity


def shipped_calibration(model: ModelIdentity) -> Calibration | None:
    for path in (files("knowsvc.calibration") / "shipped").iterdir():
        calibration = Calibration.model_validate_json(path.read_bytes())
        if calibration.mismatch(model) is None:
            return calibration
    return None
