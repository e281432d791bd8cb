"""`knowsvc doctor`."""

import asyncio
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from knowsvc.entrypoints.cli.console import out
from knowsvc.protocol import Json

_COLOURS = {"works": "green", "limited": "yellow", "fails": "red"}


def doctor(
    model: Annotated[str | None, typer.Argument(help="Load this model here: a name or a folder.")] = None,
    url: Annotated[
        str | None, typer.Option(help="A knowsvc server, or one that the remote engine would front.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Say what works with a model and its engine, and what to do about the rest. The status is 1 if a check fails."""
    report = asyncio.run(_diagnosed(model, url))
    if as_json:
        out.print_json(data=report)
    else:
        table = Table(box=None, show_header=False)
        for finding in report["findings"]:
            table.add_row(
                finding["check"], Text(finding["status"], _COLOURS[finding["status"]]), Text(finding["detail"])
            )
        out.print(report["model"], style="bold")
        out.print(table, soft_wrap=False)
    if any(finding["status"] == "fails" for finding in report["findings"]):
        raise typer.Exit(1)


async def _diagnosed(model: str | None, url: str | None) -> Json:
    from knowsvc.common.client import remote
    from knowsvc.engines.factory import open_engine
    from knowsvc.entrypoints.connecting import connect, in_process
    from knowsvc.settings import Settings

    if url and not model:
        async with remote(url, None, any_api=True) as server:
            is_upstream = not await server.is_knowsvc()
        if is_upstream:
            settings = Settings.load(engine="remote", upstream=url)
            async with open_engine(settings) as engine, in_process(engine, settings) as (client, _):
                return await client.diagnose()
    async with connect(url, model) as client:
        return await client.diagnose()
