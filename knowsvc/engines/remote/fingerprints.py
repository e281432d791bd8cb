"""Notice that an upstream has changed behind its model's name, which a calibration cannot tell."""

import logging
import re

from knowsvc.common import telemetry
from knowsvc.common.identity import digest

logger = logging.getLogger(__name__)

# An upstream that makes one up for each reply tells nothing, and must fill neither the log nor the memory.
_MOST = 100
# Anything but such an identifier could be text, so the log gets only its digest.
_PLAIN = re.compile(r"[A-Za-z0-9_.+-]{1,100}")


class Fingerprints:
    """The values of `system_fingerprint` so far. A large provider serves several at once, so only a new one counts."""

    def __init__(self) -> None:
        self._seen: list[str] = []

    def note(self, fingerprint: object) -> None:
        if not fingerprint or not isinstance(fingerprint, str):
            return
        if not _PLAIN.fullmatch(fingerprint):
            fingerprint = digest(fingerprint)
        if fingerprint in self._seen or len(self._seen) == _MOST:
            return
        if self._seen:
            telemetry.upstream_changes.inc()
            logger.warning(
                "The upstream's system_fingerprint has changed from %r to %r, so the calibration may no longer hold",
                self._seen[-1],
                fingerprint,
            )
        else:
            logger.info("The upstream's system_fingerprint is %r", fingerprint)
        self._seen.append(fingerprint)
