"""`knowsvc releases`. With a server, it acts through its routes; without one, on the home's folders."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from knowsvc.entrypoints.cli import options
from knowsvc.entrypoints.cli.console import out
from knowsvc.protocol import DEFAULT_PROFILE, Json

if TYPE_CHECKING:
    from knowsvc.common.client import Client
    from knowsvc.releases.offline import Offline
    from knowsvc.releases.registry import Registry

app = typer.Typer(no_args_is_help=True, help="List, promote, roll back and move releases.")

Id = Annotated[str, typer.Argument(metavar="ID")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]
Model = Annotated[str | None, typer.Option(help="Without a server: which model, where the home holds several.")]
SharedUrl = Annotated[str | None, typer.Option(help="The server whose KNOWSVC_HOME this command shares.")]


@app.command("list")
def list_releases(url: options.Url = None, model: Model = None, profile: options.Profile = None) -> None:
    """List the releases. A star marks the one that serves the profile."""
    from knowsvc.calibration.heads import OUTDATED

    listed = _act(url, model, lambda target: target.releases(), profile)
    table = Table("", "id", "model", "made by", "changes", "parent", "gate", box=None, pad_edge=False)
    has_profiles = any(release["profile"] not in (None, DEFAULT_PROFILE) for release in listed["data"])
    if has_profiles:
        table.add_column("profile")
    table.columns[1].no_wrap = True
    table.columns[5].overflow = "fold"
    outdated = []
    for release in listed["data"]:
        mark = "*" if release.get("active", release["id"] == listed["active"]) else ""
        if mark and release.get("outdated"):
            outdated.append(release["id"])
        name = Path((release["model"] or {}).get("name", "")).name + (" (refused here)" if release["refused"] else "")
        parts = ", ".join(release["parts"]).replace("_", " ")
        cells = [mark, release["id"], name, release["made_by"] or "", parts, release["parent"] or "", _gate(release)]
        if has_profiles:
            cells.append(release["profile"] or "")
        table.add_row(*map(Text, cells))
    out.print(table, soft_wrap=False)
    if changes := listed.get("changes"):
        out.print()
        for change in changes:
            did = "promoted" if change["action"] == "promote" else "rolled back to"
            out.print(Text(f"{change['time'][:19].replace('T', ' ')} UTC: {change['by']} {did} {change['release']}"))
    for release_id in outdated:
        out.print(f"\nRelease {release_id}: {OUTDATED}.")


@app.command()
def show(release_id: Id, url: options.Url = None, model: Model = None, profile: options.Profile = None) -> None:
    """Print a release's manifest, calibration and evaluation as JSON."""
    out.print_json(data=_act(url, model, lambda target: target.release(release_id), profile))


@app.command()
def promote(
    release_id: Id,
    url: options.Url = None,
    model: Model = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="The profile; by default the one that it was fitted for.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if a profile loses its own calibration.")] = False,
) -> None:
    """Make a release the active one."""
    reply = _act(url, model, lambda target: target.promote(release_id, profile=profile, force=force), profile)
    if release_id not in ("base", reply["active"]):
        out.print(f"Release {release_id} is for other weights. It will serve once those are promoted.")
    _say_active(reply)


@app.command()
def rollback(url: options.Url = None, model: Model = None, profile: options.Profile = None) -> None:
    """Undo the last promotion."""
    _say_active(_act(url, model, lambda target: target.rollback(), profile))


@app.command()
def export(release_id: Id, folder: Folder, url: SharedUrl = None) -> None:
    """Check a release, and copy it to a new folder."""
    if url:
        _act(url, None, lambda server: server.release(release_id))
    parts = _registry().export(release_id, folder).manifest.parts
    out.print(f"Exported release {release_id} to {folder}")
    if {"weights", "patch"} & set(parts):
        out.print(f"transformers and vLLM load {folder} as a model.")
    if "direct_adapter" in parts:
        out.print(f"PEFT and vLLM load {folder / 'direct_adapter'} as an adapter.")
    if "meta_adapter" in parts:
        out.print(f"PEFT and vLLM load {folder / 'meta_adapter'} as an adapter. It is for the meta pass alone.")
    if "meta_readout" in parts:
        out.print(f"{folder / 'meta_readout.json'} reads the meta pass's hidden state. Only knowsvc serves it.")
    if "reader_adapter" in parts:
        out.print(f"{folder / 'reader_adapter.json'} is a layer on top of the reader. Only knowsvc serves it.")


@app.command("import")
def import_release(folder: Folder, url: SharedUrl = None) -> None:
    """Check an exported release, and add it to this home."""
    release_id = _registry().add(folder).manifest.id
    if url:
        _act(url, None, lambda server: server.release(release_id))
    out.print(f"Imported release {release_id}. To serve it: knowsvc releases promote {release_id}")


def _gate(release: Json) -> str:
    if not (gate := release.get("gate")):
        return ""
    change = gate["auroc_change"]
    return str(gate["ruling"]) if change is None else f"{gate['ruling']}, AUROC {change:+.3f}"


def _registry() -> Registry:
    from knowsvc.releases.registry import Registry
    from knowsvc.settings import Settings

    return Registry(Settings.load().home)


def _act(
    url: str | None,
    model: str | None,
    action: Callable[[Client | Offline], Awaitable[Json]],
    profile: str | None = None,
) -> Json:
    from knowsvc.common.client import remote
    from knowsvc.entrypoints.connecting import find_server, offline
    from knowsvc.settings import Settings

    async def act() -> Json:
        settings = Settings.load()
        if server := find_server(settings, url, model):
            async with remote(server, settings.api_key, profile) as client:
                return await action(client)
        return await action(offline(model, profile))

    return asyncio.run(act())


def _say_active(reply: Json) -> None:
    when = " in this home" if reply.get("offline") else ""
    whose = "" if reply["profile"] == DEFAULT_PROFILE else f" for the profile {reply['profile']}"
    out.print(f"Release {reply['active']} is active{whose}{when}.")
