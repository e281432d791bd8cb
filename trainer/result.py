"""What a trainer ends with: a release, and the gate's ruling on it or why there is none."""

from dataclasses import dataclass
from pathlib import Path

from rich.text import Text

from knowsvc.training.cli import out
from knowsvc.training.service import Session
from trainer.gate import Ruling, Skipped


@dataclass(frozen=True)
class Result:
    release: str
    ruling: Ruling | Skipped


def report(session: Session, result: Result, folder: Path | None) -> str | None:
    """Print the ruling. Returns why the release may not be promoted, if it may not."""
    ruling = result.ruling
    if isinstance(ruling, Skipped):
        refusal: str | None = "the gate was skipped"
        out.print(f"\nThe gate was skipped: {ruling.why}. So the release has no calibration of its own yet.")
    else:
        refusal = ruling.refusal
        out.print(f"\n{ruling.summary}", style="bold")
        out.print(f"\nThe candidate against {session.parent.id}, as that serves now:")
        out.print(ruling.trial.table(), soft_wrap=False)
        out.print(f"\nThe gate: {'refused' if refusal else 'passed'}.", style="bold")
        for check in ruling.checks:
            out.print(Text.assemble(("  ok  ", "green") if check.passed else ("  no  ", "red"), check.finding))
    out.print(f"\nWrote release {result.release}." + (f" The figures and plots are in {folder}." if folder else ""))
    return refusal
