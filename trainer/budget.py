"""The time that `--minutes` leaves."""

import math
import time


class Budget:
    def __init__(self, minutes: float | None) -> None:
        self.minutes = math.inf if minutes is None else minutes
        seconds = 60 * self.minutes
        # The rest is for what cannot be broken off: fitting the calibration, and writing and promoting the release.
        self._deadline = time.monotonic() + max(0.75 * seconds, min(0.95 * seconds, seconds - 20))

    @property
    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())


def timeout(seconds: float) -> float | None:
    return None if math.isinf(seconds) else seconds
