"""Hold live confidences against those of the rows that a calibration was fitted on. It needs no labels."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from knowsvc.calibration.heads import Head
from knowsvc.common import telemetry
from knowsvc.common.profiles import is_demo
from knowsvc.protocol import Knowledge

FEWEST_VERDICTS = 200
_MOST_VERDICTS = 1000
_EVERY = 20


@dataclass
class _Window:
    release: str
    confidences: deque[float] = field(default_factory=lambda: deque(maxlen=_MOST_VERDICTS))
    seen: int = 0


_windows: dict[tuple[str, str], _Window] = {}


def observe(head: Head | None, knowledge: Knowledge) -> None:
    """Count one live verdict, which this head gave."""
    if is_demo(knowledge.profile):
        return
    key = (knowledge.profile, str(knowledge.task))
    if key not in _windows or _windows[key].release != knowledge.release:
        _windows[key] = _Window(knowledge.release)
        with suppress(KeyError):
            telemetry.drift.remove(*key)
    if head is None or head.spread is None or knowledge.confidence is None or knowledge.reason == "model_declined":
        return
    window = _windows[key]
    window.confidences.append(knowledge.confidence)
    window.seen += 1
    if window.seen >= FEWEST_VERDICTS and window.seen % _EVERY == 0:
        telemetry.drift.labels(*key).set(head.spread.distance(window.confidences))
