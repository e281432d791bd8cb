"""One training run's dealings with the service, from the active release to the promotion of a new one."""

import secrets
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from knowsvc.calibration.heads import Calibration
from knowsvc.common.client import Client, remote
from knowsvc.common.files import files_in
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.core.prepared import encoders_for
from knowsvc.engines.encoders import Encoders, OpenEncoders
from knowsvc.engines.loaded_encoders import LoadedEncoders
from knowsvc.entrypoints.connecting import find_server, in_process, local_profiles
from knowsvc.errors import KnowsvcError, NotFoundError, ReleaseError
from knowsvc.evaluation.split import question_hash
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.releases import checkpoints, patches
from knowsvc.releases.format import (
    BASE,
    PATCH,
    REFERENCE,
    ReferenceLogprobs,
    SeenQuestions,
    checksum,
    parts_of,
)
from knowsvc.releases.lineup import Lineup
from knowsvc.releases.loaded import Adapters
from knowsvc.releases.members import member_folder
from knowsvc.releases.offline import Offline
from knowsvc.releases.progress import Progress
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.settings import Settings
from knowsvc.training.model import ModelSource, Parent, memory
from knowsvc.training.service.lockstep import LockstepEngine
from knowsvc.training.service.states import KeepingEncoders, KeptStates
from knowsvc.training.service.trial import Trial, no_calibration

_ABANDONED_SECONDS = 86_400
_T = TypeVar("_T")


class _OwnCopy(NamedTuple):
    """The trainer's own copy of the model, behind the same service that answers applications."""

    engine: LockstepEngine
    releases: Releases
    client: Client


class Session:
    """A trainer's hold on the active release, on an engine that answers as it or as a candidate, and on the home."""

    model: ModelIdentity
    # The release that was active at the start.
    parent: Parent
    # The English meta instruction that members are asked with; None for the active release's own.
    meta_prompt: str | None = None

    def __init__(
        self,
        settings: Settings,
        server: Client | None,
        *,
        on_server: bool,
        profile: str = DEFAULT_PROFILE,
        for_reader: bool = False,
    ) -> None:
        # Questions are asked under this profile, and the release's calibration is its own.
        self.profile = profile
        self._settings = settings
        self._registry = Registry(settings.home)
        # A release is promoted on this server, or without one in the home.
        self.server = server
        self.loading_seconds = 0.0
        self._on_server = on_server
        self.states = KeptStates()
        self._open_encoders: OpenEncoders = partial(KeepingEncoders, self.states) if for_reader else LoadedEncoders
        self._copy: _OwnCopy | None = None
        self._closing = AsyncExitStack()

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        url: str | None,
        model: str | None,
        *,
        on_server: bool = False,
        for_reader: bool = False,
        model_of: str | None = None,
        profile: str | None = None,
    ) -> AsyncIterator[Self]:
        """With the model and the active release of the server that the flags mean, if they mean one.

        With `on_server`, that server's engine does all the work, and the trainer loads no weights. Where the flags
        mean no model, it is the one that the release `model_of` was made for, or else the default one. A run
        `for_reader` asks the server as any client does, and keeps what its own reader gives in `states`.
        """
        on_server = on_server or for_reader
        settings = Settings.load(model=model)
        named = Registry(settings.home).manifest(model_of).model.name if model_of else settings.model
        _sweep(member_folder(settings.home, ""))
        async with AsyncExitStack() as stack:
            server, name = None, model or named
            if address := find_server(settings, url, model):
                server = await stack.enter_async_context(remote(address, settings.api_key, profile))
                listed = await server.releases()
                active, profile = listed["active"], listed["profile"]
                served = ModelIdentity.model_validate((await server.release(BASE))["model"])
                name = served.name
            if not (server and on_server):
                local_profiles(settings, profile)
            settings = settings.model_copy(update={"model": name})
            session = cls(
                settings, server, on_server=on_server, profile=profile or DEFAULT_PROFILE, for_reader=for_reader
            )
            stack.push_async_callback(session.drop_copy)
            try:
                if server and on_server:
                    if not for_reader:
                        await server.training_room()
                    session.model = served
                else:
                    engine, releases, _ = await session._own_copy(active if server else None)
                    session.model, active = engine.model.identity, releases.active.id
                    del engine, releases  # Drop these names, or the copy would outlive `drop_copy`.
                    if server and (reason := session.model.mismatch(served)):
                        raise KnowsvcError(f"The server would refuse a release that was trained here: {reason}")
                session.parent = session.open_parent(active)
            except NotFoundError:
                raise KnowsvcError(f"The server's release {active} is not here: share its KNOWSVC_HOME") from None
            yield session

    @property
    def start_name(self) -> str:
        """What the run starts from, for its folder's name. Two profiles' runs must not resume each other."""
        return self.parent.id if self.profile == DEFAULT_PROFILE else f"{self.profile}-{self.parent.id}"

    def open_parent(self, release_id: str) -> Parent:
        release = None if release_id == BASE else self._registry.open(release_id)
        if release and (reason := release.manifest.model.mismatch(self.model)):
            raise ReleaseError(f"Release {release_id} is refused: {reason}")
        return Parent(ModelSource(self._settings, self.model, release))

    async def drop_copy(self) -> None:
        """Free the memory of the session's own copy of the model, until that is needed again."""
        self._copy = None
        await self._closing.aclose()
        memory.collect()

    def encoders(self, calibration: Calibration | None) -> Encoders:
        return encoders_for(self._settings, calibration, self._open_encoders)

    async def member_slots(self) -> int:
        return int((await (await self.client()).training_room())["members"])

    @asynccontextmanager
    async def member(self, files: Path | None = None, name: str | None = None) -> AsyncIterator[Client]:
        """A client that the adapters in `files` answer; with none, the active release. Both yield to live ones."""
        host, name = await self.client(), name or f"member-{secrets.token_hex(8)}"
        folder = member_folder(self._registry.home, name)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if files:
                shutil.copytree(files, folder, dirs_exist_ok=True)
            active = self._copy.releases.active.id if self._copy else self.parent.id
            async with host.member(name, active, self.meta_prompt) as client:
                yield client
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @asynccontextmanager
    async def candidate(self, files: Path) -> AsyncIterator[Client]:
        """A client that a release's files answer, under a name that their content gives. It adds their reference."""
        self.parent.keep_reader_adapter(files)
        found = files_in(files)
        name = f"candidate-{digest(' '.join(checksum(path) for each, path in found.items() if each != REFERENCE))}"
        new_weights = bool({"weights", "patch"} & set(parts_of(found)))
        if new_weights:
            await self._load_weights(files, name)
        async with self.member(None if new_weights else files, name) as client:
            (files / REFERENCE).write_text(ReferenceLogprobs.model_validate(await client.reference()).model_dump_json())
            yield client

    @property
    def has_own_engine(self) -> bool:
        """Whether members run on the trainer's own copy of the model, and not on a server."""
        return not (self.server and self._on_server)

    async def in_lockstep(self, work: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
        """The results of asking a member several questions on the own copy. The same work gives the same bits."""
        return await (await self._own_copy(self.parent.id)).engine.in_lockstep(work)

    def report_progress(self, figures: Json, steps: int) -> None:
        """Leave a step's figures in the home, where the server finds them for its metrics."""
        Progress(**figures, steps=steps, time=time.time()).write(self._registry.home)

    def has_release(self, release_id: str | None) -> bool:
        return release_id in {manifest.id for manifest in self._registry.manifests()}

    def write_release(
        self, folder: Path, parent: Parent, trial: Trial | None, *, trained: set[str], made_by: str, evaluation: Json
    ) -> str:
        """A release of the files in `folder`. With no trial it has no calibration: the parent's would not hold."""
        files, seen = files_in(folder), parent.seen | SeenQuestions(trained=trained)
        if parent.release and not {"weights", "patch"} & set(parts_of(files)):
            files |= parent.release.weight_files()
        if trial:
            calibration = trial.candidate.calibration
            seen |= SeenQuestions(fitted={question_hash(row.question) for row in trial.candidate.fitted})
        else:
            calibration = no_calibration(self.model)
        release = self._registry.create(
            calibration,
            evaluation=evaluation,
            questions=seen,
            parent=parent.id,
            made_by=made_by,
            model_files=files,
            profile=self.profile,
        )
        return release.manifest.id

    async def promote(self, release_id: str) -> None:
        """Promote it only over the release that it was compared with."""
        if self.server:
            active = (await self.server.releases())["active"]
        else:
            active = Lineup(self._registry, self._registry.history(self.model)).serving(self.profile)
        if active != self.parent.id:
            raise KnowsvcError(f"Not promoted: {active} replaced {self.parent.id}, which the gate compared it with")
        home = Offline(self._registry, None, named=local_profiles(self._settings, None))
        await (self.server or home).promote(release_id)

    async def _own_copy(self, release_id: str | None = None) -> _OwnCopy:
        """The copy is loaded when first needed: with `release_id`, or else with what the home has for the profile."""
        if self._copy is None:
            memory.collect()
            memory.check_gpu(self._settings, extra_bytes_per_weight=0)
            started = time.monotonic()
            engine = self._closing.enter_context(closing(LockstepEngine(self._settings)))
            self.loading_seconds = time.monotonic() - started
            client, service = await self._closing.enter_async_context(
                in_process(engine, self._settings, self._open_encoders)
            )
            self._copy = _OwnCopy(engine, service.releases, client.for_profile(self.profile))
            if (wanted := release_id or service.releases.of(self.profile).id) != service.releases.active.id:
                await service.releases.serve(wanted)
        return self._copy

    async def client(self) -> Client:
        """The client of the engine that members run on."""
        return self.server if self.server and self._on_server else (await self._own_copy(self.parent.id)).client

    async def _load_weights(self, files: Path, name: str) -> None:
        engine, releases, _ = await self._own_copy()
        if (files / PATCH).exists():
            with tempfile.TemporaryDirectory() as patched:
                patches.apply(files / PATCH, checkpoints.fetch(self.model), Path(patched))
                await engine.load_weights(Path(patched))
        else:
            await engine.load_weights(files)
        releases.active = replace(
            releases.active, id=name, adapters=Adapters(), meta_readout=None, states_confidence=False
        )


def _sweep(members: Path) -> None:
    """Remove what a killed trainer left in the home."""
    for folder in members.glob("*/"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(folder)
