"""The entry point. Commands import what is heavy only when they run, so that `--help` is instant."""

import os
import sys

import typer

from knowsvc.training.cli import one_line_errors
from trainer import memory
from trainer.cli import continuous, esma, facts, patch, rlmf

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    help="Improve a model's self-knowledge, and swap the better weights in.",
)
app.command()(esma.esma)
app.command()(rlmf.rlmf)
app.command()(continuous.continuous)
app.command()(patch.patch)
app.command()(facts.facts)


def run(arguments: list[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # TRL reports each trainer that it builds.
    memory.die_first()
    with one_line_errors():
        app(sys.argv[1:] if arguments is None else arguments, prog_name="knowsvc-train")
