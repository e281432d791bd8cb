"""How every command ends: with the gate's ruling, and with the promotion if that was asked for."""

from pathlib import Path

from knowsvc import KnowsvcError
from knowsvc.training.cli import out
from knowsvc.training.service import Session
from trainer.result import Result, report


async def settle(session: Session, result: Result, folder: Path | None, *, promote: bool) -> None:
    refusal = report(session, result, folder)
    command = f"knowsvc releases promote {result.release}"
    if not promote:
        out.print(f"To serve it{' all the same' if refusal else ''}: {command}")
    elif refusal:
        raise KnowsvcError(f"Not promoted: {refusal}. To serve it all the same: {command}")
    else:
        await session.promote(result.release)
        when = "" if session.server else " in this home"
        out.print(f"Promoted: {result.release} is active{when}.", style="bold green")
