"""Decide which kind of step is next, where training shares an engine with live requests.

No step mixes the two. So a live answer is computed exactly as on an idle server, and training's cost is only time.
"""

import time
from collections import deque
from collections.abc import Callable


class TimeSharing:
    """The account of an engine's time between training and live requests.

    Training may use all of an idle engine, `share` of a busy one's time, and none while a live request waits.
    """

    def __init__(self, share: float, clock: Callable[[], float] = time.monotonic, *, ahead: int = 0) -> None:
        """`ahead` is how many steps the engine schedules before the running one has ended."""
        self._share = share
        self._clock = clock
        self._since = clock()
        # Whose the latest steps are. The time between two calls is that of the oldest.
        self._steps = deque[str | None]([None] * (ahead + 1), maxlen=ahead + 1)
        # Training saves up for a step before it takes one, so that a short request never pays for a long step.
        self._saved = 0.0
        self._step_seconds = 0.0

    def is_training_next(self, *, live: bool, live_waits: bool, training: bool) -> bool:
        """Call it before each step. `live` and `training` say which kinds have work."""
        now = self._clock()
        spent, self._since = now - self._since, now
        if self._steps[0] == "training":
            # A step that was broken off says little about the next whole one.
            self._step_seconds = max(spent, 0.9 * self._step_seconds) if training else self._step_seconds
        elif self._steps[0] == "live":
            self._saved += self._share * spent
        affordable = self._saved > (1 - self._share) * self._step_seconds
        is_training = training and (not live or (affordable and not live_waits))
        self._saved = 0.0 if is_training else self._saved
        self._steps.append("training" if is_training else "live" if training else None)
        return is_training
