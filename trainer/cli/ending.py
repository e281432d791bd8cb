"""How every trainer ends: the gate's ruling, and the promotion if that was asked for."""

from pathlib import Path

from rich.text import Text

from knowsvc.entrypoints.cli.console import out
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.report.terminal import comparison_table
from trainer.result import Result, Skipped
from trainer.workbench import Workbench


def report(bench: Workbench, result: Result, folder: Path | None) -> str | None:
    """Returns why it may not be promoted, if it may not."""
    ruling = result.ruling
    if isinstance(ruling, Skipped):
        refusal: str | None = "the gate was skipped"
        out.print(f"\nThe gate was skipped: {ruling.why}. So the release has no calibration of its own yet.")
    else:
        refusal = ruling.refusal
        out.print(f"\nThe candidate against {bench.parent_id}, both calibrated on the same rows:")
        out.print(comparison_table(ruling.comparison, ("active", "candidate")), soft_wrap=False)
        out.print(f"\nThe gate: {'refused' if refusal else 'passed'}.", style="bold")
        for check in ruling.checks:
            out.print(Text.assemble(("  ok  ", "green") if check.passed else ("  no  ", "red"), check.finding))
    out.print(f"\nWrote release {result.release}." + (f" The figures and plots are in {folder}." if folder else ""))
    return refusal


async def settle(bench: Workbench, result: Result, folder: Path | None, *, promote: bool) -> None:
    refusal = report(bench, result, folder)
    command = f"knowsvc releases promote {result.release}"
    if not promote:
        out.print(f"To serve it{' all the same' if refusal else ''}: {command}")
    elif refusal:
        raise KnowsvcError(f"Not promoted: {refusal}. To serve it all the same: {command}")
    else:
        await bench.promote(result.release)
        when = "" if bench.server else " in this home"
        out.print(f"Promoted: {result.release} is active{when}.", style="bold green")
