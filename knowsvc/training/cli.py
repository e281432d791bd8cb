"""The console and the options that `knowsvc-train` shares with `knowsvc`."""

from knowsvc.entrypoints.cli import options
from knowsvc.entrypoints.cli.console import notes, one_line_errors, out
from knowsvc.entrypoints.cli.progress import phase

__all__ = ["notes", "one_line_errors", "options", "out", "phase"]
