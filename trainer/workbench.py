"""What every trainer works with: the active release, an engine that answers as it or as a candidate, and the home."""

import secrets
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from knowsvc.common.client import Client, remote
from knowsvc.common.files import files_in
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.connecting import find_server, in_process
from knowsvc.errors import KnowsvcError, NotFoundError
from knowsvc.releases import checkpoints, patches, weights
from knowsvc.releases.format import (
    BASE,
    PATCH,
    REFERENCE,
    ReferenceLogprobs,
    Release,
    SeenQuestions,
    checksum,
    parts_of,
)
from knowsvc.releases.loaded import Adapters
from knowsvc.releases.members import member_folder
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.settings import Settings
from trainer import memory

_ABANDONED_SECONDS = 86_400


class OwnCopy(NamedTuple):
    """The trainer's own copy of the model, behind the same service that answers applications."""

    engine: LocalEngine
    releases: Releases
    client: Client


class Workbench:
    model: ModelIdentity
    # The release that was active at the start; None for `base`.
    parent: Release | None

    def __init__(self, settings: Settings, server: Client | None, *, on_server: bool) -> None:
        self.settings = settings
        self.registry = Registry(settings.home)
        # Where a release is promoted: the server, or without one the home.
        self.server = server
        self.loading_seconds = 0.0
        self._on_server = on_server
        self._copy: OwnCopy | None = None
        self._closing = AsyncExitStack()
        self._weights: weights.Weights | None = None

    @property
    def parent_id(self) -> str:
        return self.parent.manifest.id if self.parent else BASE

    def seen(self) -> SeenQuestions:
        return self.parent.questions() if self.parent else SeenQuestions()

    def weights_folder(self) -> Path:
        """The active release's weights, without its adapters."""
        base = checkpoints.fetch(self.model)
        if not (self.parent and self.parent.weight_files()):
            return base
        self._weights = self._weights or weights.prepare(self.parent, base)
        return self._weights.folder or base

    async def own_copy(self, release_id: str | None = None) -> OwnCopy:
        """It is loaded when first needed: with `release_id`, or else with what the home has as active."""
        if self._copy is None:
            memory.collect()
            memory.check_gpu(self.settings, extra_bytes_per_weight=0)
            started = time.monotonic()
            engine = self._closing.enter_context(closing(LocalEngine(self.settings)))
            self.loading_seconds = time.monotonic() - started
            client, service = await self._closing.enter_async_context(in_process(engine, self.settings))
            self._copy = OwnCopy(engine, service.releases, client)
            if release_id not in (None, service.releases.active.id):
                await service.releases.serve(str(release_id))
        return self._copy

    async def drop_copy(self) -> None:
        self._copy = None
        await self._closing.aclose()
        memory.collect()

    async def host(self) -> Client:
        """Where members run."""
        return self.server if self.server and self._on_server else (await self.own_copy(self.parent_id)).client

    async def keeps_probe(self) -> bool:
        """Whether the active release has a probe on the hidden state, and one can be fitted for a candidate too."""
        has_probe = bool(self.parent and self.parent.calibration.probe)
        return has_probe and (await (await self.host()).training_room())["has_states"]

    @asynccontextmanager
    async def member(self, files: Path | None = None, name: str | None = None) -> AsyncIterator[Client]:
        """A client that the adapters in `files` answer; with none, the active release. Both yield to live ones."""
        host, name = await self.host(), name or f"member-{secrets.token_hex(8)}"
        folder = member_folder(self.registry.home, name)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if files:
                shutil.copytree(files, folder, dirs_exist_ok=True)
            async with host.member(name, self._copy.releases.active.id if self._copy else self.parent_id) as client:
                yield client
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @asynccontextmanager
    async def candidate(self, files: Path) -> AsyncIterator[Client]:
        """A client that a release's files answer, under a name that their content gives. Their reference is written."""
        found = files_in(files)
        name = f"candidate-{digest(' '.join(checksum(path) for each, path in found.items() if each != REFERENCE))}"
        new_weights = bool({"weights", "patch"} & set(parts_of(found)))
        if new_weights:
            await self._load_weights(files, name)
        async with self.member(None if new_weights else files, name) as client:
            (files / REFERENCE).write_text(ReferenceLogprobs.model_validate(await client.reference()).model_dump_json())
            yield client

    async def promote(self, release_id: str) -> None:
        """Only over the release that it was compared with."""
        active = (await self.server.releases())["active"] if self.server else self.registry.history(self.model).active
        if active != self.parent_id:
            raise KnowsvcError(f"Not promoted: {active} replaced {self.parent_id}, which the gate compared it with")
        if self.server:
            await self.server.promote(release_id)
        else:
            with self.registry.editing(self.model) as history:
                history.promote(release_id)

    async def _load_weights(self, files: Path, name: str) -> None:
        engine, releases, _ = await self.own_copy()
        if (files / PATCH).exists():
            with tempfile.TemporaryDirectory() as patched:
                patches.apply(files / PATCH, checkpoints.fetch(self.model), Path(patched))
                await engine.load_weights(Path(patched))
        else:
            await engine.load_weights(files)
        releases.active = replace(
            releases.active, id=name, calibration=None, adapters=Adapters(), states_confidence=False
        )


@asynccontextmanager
async def open_workbench(url: str | None, model: str | None, *, on_server: bool = False) -> AsyncIterator[Workbench]:
    """With the model and the active release of the server that the flags mean, if they mean one.

    With `on_server`, that server's engine does all the work, and the trainer loads no weights.
    """
    settings = Settings.load(model=model)
    _sweep(member_folder(settings.home, ""))
    async with AsyncExitStack() as stack:
        server = None
        if address := find_server(settings, url, model):
            server = await stack.enter_async_context(remote(address, settings.api_key))
            active = (await server.releases())["active"]
            served = ModelIdentity.model_validate((await server.release(BASE))["model"])
            settings = settings.model_copy(update={"model": served.name})
        bench = Workbench(settings, server, on_server=on_server)
        stack.push_async_callback(bench.drop_copy)
        try:
            if server and on_server:
                await server.training_room()
                bench.model = served
            else:
                engine, releases, _ = await bench.own_copy(active if server else None)
                bench.model, active = engine.model.identity, releases.active.id
                del engine, releases  # Or the copy would outlive `drop_copy`.
                if server and (reason := bench.model.mismatch(served)):
                    raise KnowsvcError(f"The server would refuse a release that was trained here: {reason}")
            bench.parent = None if active == BASE else bench.registry.open(active)
        except NotFoundError:
            raise KnowsvcError(f"The server's release {active} is not here: share its KNOWSVC_HOME") from None
        yield bench


def _sweep(members: Path) -> None:
    """What a killed trainer left in the home."""
    for folder in members.glob("*/"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(folder)
