"""Decide which kind of step is next, where training shares an engine with live requests.

No step mixes the two. So a live answer is computed exactly as on an idle server, and training's cost is only time.
"""

import time
from collections.abc import Callable


class TimeSharing:
    """The account of an engine's time between training and live requests.

    Training may use all of an idle engine, `share` of a busy one's time, and none while a live request waits.
    """

    def __init__(self, share: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._share = share
        self._clock = clock
        self._since = clock()
        self._was_training = self._was_live = False
        # Training saves up for a step before it takes one, so that a short request never pays for a long step.
        self._saved = 0.0
        self._step_seconds = 0.0

    def is_training_next(self, *, live: bool, live_waits: bool, training: bool) -> bool:
        """Call it before each step. `live` and `training` say which kinds have work."""
        now = self._clock()
        spent, self._since = now - self._since, now
        if self._was_training:
            self._saved = 0.0
            # A step that was broken off says little about the next whole one.
            self._step_seconds = max(spent, 0.9 * self._step_seconds) if training else self._step_seconds
        elif self._was_live:
            self._saved += self._share * spent
        affordable = self._saved > (1 - self._share) * self._step_seconds
        self._was_training = training and (not live or (affordable and not live_waits))
        self._was_live = training and not self._was_training
        return self._was_training
