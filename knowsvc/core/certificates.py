"""Which profiles ask for a `max_risk` that the serving model has no certificate for. None of their answers is known."""

import logging

from knowsvc.calibration.heads import Calibration
from knowsvc.common import telemetry
from knowsvc.common.config import Config
from knowsvc.common.profiles import Profile
from knowsvc.protocol import DEFAULT_PROFILE
from knowsvc.releases.serving import Releases
from knowsvc.tasks import is_chat

logger = logging.getLogger(__name__)


class CertificateWatch:
    """It keeps the metric true through swaps, and logs each profile when it loses its certificate."""

    def __init__(self, config: Config, releases: Releases) -> None:
        self._config, self._releases = config, releases
        self._told: list[str] = []

    async def check(self) -> None:
        found = uncertified(self._config, self._releases)
        for name in self._config.profiles:
            telemetry.uncertified.labels(name).set(name in found)
            if name in found and name not in self._told:
                logger.warning(advice(name))
        self._told = found


def uncertified(config: Config, releases: Releases) -> list[str]:
    names = []
    for name, profile in config.profiles.items():
        if profile.defaults.get("max_risk") and not _is_certified(profile, releases.of(name).calibration):
            names.append(name)
    return names


def advice(name: str) -> str:
    option = "" if name == DEFAULT_PROFILE else f" --profile {name}"
    return (
        f"The max_risk of the profile {name} has no certificate on this model, so none of its answers is known. "
        f"Run `knowsvc calibrate --from-labels{option} --promote`, or calibrate on a file of questions"
    )


def _is_certified(profile: Profile, calibration: Calibration | None) -> bool:
    """For the profile's task, or where it names none, for any task."""
    if calibration is None or calibration.source != "own":
        return False
    task, risk = profile.defaults.get("task"), profile.defaults["max_risk"]
    for head in calibration.heads.values():
        applies = task is None or is_chat(task) or head.tasks is None or task in head.tasks
        is_own = head.calibrates and head.origin in (None, "own")
        if applies and is_own and head.bound and head.bound.threshold(risk) is not None:
            return True
    return False
