"""The entry point. Commands import what is heavy only when they run, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from knowsvc import __version__
from knowsvc.entrypoints.cli import ask, calibrate, demo, doctor, evaluate, labels, releases, score, serve
from knowsvc.entrypoints.cli.console import one_line_errors

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve.serve)
app.command()(doctor.doctor)
app.command()(ask.ask)
app.command()(score.score)
app.command("eval")(evaluate.evaluate)
app.command()(calibrate.calibrate)
app.command()(demo.demo)
app.add_typer(labels.app, name="labels")
app.add_typer(releases.app, name="releases")


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Answers, and whether the model knows them."""


def run(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # The parser would take the first of vLLM's own arguments for a model's name.
    end = arguments.index("--") if arguments[:1] == ["serve"] and "--" in arguments else len(arguments)
    with one_line_errors():
        app(arguments[:end], prog_name="knowsvc", obj=arguments[end + 1 :])
