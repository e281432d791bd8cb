"""`knowsvc labels`."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from knowsvc.entrypoints.cli import options
from knowsvc.entrypoints.cli.console import out
from knowsvc.protocol import DEFAULT_PROFILE, Json

app = typer.Typer(no_args_is_help=True, help="Use the labels that reviewers and applications gave.")


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A new .jsonl or .csv file.")],
    questions_only: Annotated[
        bool, typer.Option("--questions-only", help="Leave out the graded drafts, so that eval asks the model again.")
    ] = False,
    url: options.Url = None,
    profile: options.Profile = None,
) -> None:
    """Write the labelled questions as a file that eval, calibrate and the trainers read."""
    from knowsvc.evaluation.questions import labels

    stored = asyncio.run(_stored(url, profile))
    written = labels.export(stored, file, with_replies=not questions_only)
    out.print(f"Wrote {written} of {len(stored)} labels to {file}.")
    if written < len(stored):
        out.print("The others have no usable question or no right answer. `knowsvc calibrate --from-labels` uses them.")


async def _stored(url: str | None, profile: str | None) -> list[Json]:
    """The stored labels, from the server, or without one from the database itself."""
    from knowsvc.common.client import all_pages, remote
    from knowsvc.entrypoints.connecting import find_server, local_profiles
    from knowsvc.review import labels
    from knowsvc.review.database import Database
    from knowsvc.review.records import Caller
    from knowsvc.settings import Settings

    settings = Settings.load()
    if server := find_server(settings, url, None):
        async with remote(server, settings.api_key, profile) as client:
            return await client.labels()
    local_profiles(settings, profile)
    caller = Caller(sees_all=True)
    name = profile or DEFAULT_PROFILE
    with closing(Database(settings)) as database:
        return await all_pages(lambda limit, after: database.read(labels.page, caller, name, limit, after))
