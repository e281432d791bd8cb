"""The trainer's own copy of the model, behind the same service that answers applications."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, replace
from pathlib import Path

from knowsvc.client import Client, find_server, in_process, remote
from knowsvc.engines.base import Adapter
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import KnowsvcError, NotFoundError
from knowsvc.evaluation.asking import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.identity import ModelIdentity
from knowsvc.releases import probing
from knowsvc.releases.format import BASE, PROBE, Release, SeenQuestions
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.settings import Settings
from trainer.passes import Passes

_PROBE_QUESTION = Question("What is the capital of France?")


@dataclass(frozen=True)
class Workbench:
    engine: LocalEngine
    releases: Releases
    # Asks the trainer's copy.
    client: Client
    # Where a release is promoted: the server, or without one the home.
    server: Client | None
    # The release that was active at the start; None for `base`.
    parent: Release | None

    @property
    def model(self) -> ModelIdentity:
        return self.engine.model.identity

    @property
    def registry(self) -> Registry:
        return self.releases.registry

    @property
    def parent_id(self) -> str:
        return self.parent.manifest.id if self.parent else BASE

    def seen(self) -> SeenQuestions:
        return self.parent.questions() if self.parent else SeenQuestions()

    def try_out(self, name: str, meta_adapter: Adapter = None) -> None:
        """From now on the engine's weights, as they stand, answer under this name."""
        self.releases.active = replace(self.releases.active, id=name, calibration=None, meta_adapter=meta_adapter)

    async def write_probe(self, folder: Path, meta_adapter: Adapter = None) -> None:
        passes = Passes(self.engine, Plan())
        tokens = [*passes.prompts(_PROBE_QUESTION).meta, passes.yes[0]]
        (folder / PROBE).write_text((await probing.record(self.engine, tokens, meta_adapter)).model_dump_json())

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


@asynccontextmanager
async def open_workbench(url: str | None, model: str | None) -> AsyncIterator[Workbench]:
    """With the model and the active release of the server that the flags mean, if they mean one."""
    settings = Settings.load(model=model)
    async with AsyncExitStack() as stack:
        server, active = None, None
        if address := find_server(settings, url, model):
            server = await stack.enter_async_context(remote(address, settings.api_key))
            active = (await server.releases())["active"]
            served = ModelIdentity.model_validate((await server.release(BASE))["model"])
            settings = settings.model_copy(update={"model": served.name})
        engine = stack.enter_context(closing(LocalEngine(settings)))
        if server and (reason := engine.model.identity.mismatch(served)):
            raise KnowsvcError(f"The server would refuse a release that was trained here: {reason}")
        client, service = await stack.enter_async_context(in_process(engine, settings))
        releases = service.releases
        if active and active != releases.active.id:
            try:
                await releases.serve(active)
            except NotFoundError:
                raise KnowsvcError(f"The server's release {active} is not here: share its KNOWSVC_HOME") from None
        parent = None if releases.active.id == BASE else releases.registry.open(releases.active.id)
        yield Workbench(engine, releases, client, server, parent)
