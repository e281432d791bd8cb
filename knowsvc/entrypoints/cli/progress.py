"""What a command shows while it works: a bar on a terminal, and a line for each tenth in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from knowsvc.entrypoints.cli.console import notes


@contextmanager
def phase(name: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that takes how much is done, and the figures to show beside it."""
    columns = (TextColumn(f"{name:22}"), BarColumn(20), MofNCompleteColumn(), TimeRemainingColumn())
    shown = 0
    with Progress(*columns, TextColumn("{task.description}"), console=notes, disable=not notes.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def update(done: int, figures: str) -> None:
            nonlocal shown
            bar.update(task, completed=done, description=figures)
            if not notes.is_terminal and done * 10 // total > shown:
                shown = done * 10 // total
                notes.print(f"{name}: {done} of {total}  {figures}".rstrip())

        yield update
