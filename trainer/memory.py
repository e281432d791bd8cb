"""Keep a trainer's memory from costing the server its own."""

from contextlib import suppress
from pathlib import Path


def die_first() -> None:
    """Where the machine runs out of memory, Linux then kills this process and its children before the server."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
