"""Which release serves: recovered at a start, leased to each request, and swapped."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from knowsvc.common import telemetry
from knowsvc.engines.base import Engine
from knowsvc.errors import KnowsvcError, ReleaseError
from knowsvc.releases import weights
from knowsvc.releases.format import BASE, Release
from knowsvc.releases.leases import Leases
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.releases.loader import Loader
from knowsvc.releases.members import Members
from knowsvc.releases.registry import History, Registry

logger = logging.getLogger(__name__)

# Releases beside the active one that stay loaded for `abstention.release`. Each may hold an engine's adapter slots.
_MOST_HELD = 2


class Releases:
    """The releases as one server holds them: the active one, a few beside it, and a trainer's members."""

    def __init__(self, registry: Registry, engine: Engine, drain_seconds: float) -> None:
        self.registry = registry
        self.model = engine.model.identity
        self.members = Members(registry.home, engine)
        self._loader = Loader(engine)
        self.active = self._loader.base
        self._no_states = engine.model.no_states
        self._drain_seconds = drain_seconds
        self._leases = Leases()
        self._swapping = asyncio.Lock()
        # Releases that were verified on the weights that the engine now holds.
        self._held: dict[str, LoadedRelease] = {}
        # Promoted, but they did not load at the start. A rollback passes over them.
        self._unusable: set[str] = set()
        # Another replica's promotion that did not load here. It is not tried again unasked.
        self._not_followed: str | None = None

    def announce(self) -> None:
        telemetry.now_serving(self.active.id)
        if (calibration := self.active.calibration) and calibration.heads:
            logger.info("Release %s is active, with its %s calibration", self.active.id, calibration.source)
            if calibration.has_probes and self._no_states:
                logger.warning("Without hidden states, its less accurate heads serve, and only rules find small talk")
        else:
            logger.warning(
                "%s has no calibration, so replies say calibrated: false. To calibrate it, run "
                "`knowsvc calibrate DATA --promote` on your own questions, or for a start with `starter` as DATA",
                self.model.name,
            )

    def of(self, profile: str) -> LoadedRelease:
        return self.active

    def check_health(self) -> None:
        self._loader.check_health()

    @asynccontextmanager
    async def lease(self, release_id: str | None = None) -> AsyncIterator[LoadedRelease]:
        """A request keeps the release that it began with, whatever is promoted meanwhile."""
        async with self._leases.shared():
            self.check_health()
            yield self.active if release_id in (None, self.active.id) else await self._beside_active(str(release_id))

    @asynccontextmanager
    async def lease_member(self, member_id: str) -> AsyncIterator[LoadedRelease]:
        async with self.members.using(member_id) as member, self.lease():
            yield member

    async def load_member(self, member_id: str, release_id: str, meta_prompt: str | None = None) -> None:
        """A swap ends every member, and none is loaded while one runs."""
        async with self._swapping:
            if release_id != self.active.id:
                raise ReleaseError(f"Release {self.active.id} replaced {release_id} during the run: run it again")
            prompts = {**self.active.meta_prompts, "en": meta_prompt or self.active.meta_prompt("en")}
            await self.members.load(member_id, replace(self.active, meta_prompts=prompts))

    async def promote(self, release_id: str) -> LoadedRelease:
        return await asyncio.shield(self._swap(lambda history: history.promote(release_id)))

    async def rollback(self) -> LoadedRelease:
        return await asyncio.shield(self._swap(History.step_back))

    async def recover(self) -> None:
        """Serve the last promoted release that still loads."""
        promoted = self.registry.history(self.model).promoted
        for release_id in dict.fromkeys(reversed(promoted)):
            try:
                return await self.serve(release_id)
            except KnowsvcError as error:
                self.check_health()
                self._unusable.add(release_id)
                logger.warning("%s. The release before it serves instead", error)
        for other in () if promoted else self.registry.histories():
            if other.model.name == self.model.name and other.active != BASE:
                logger.warning("Release %s is refused: %s", other.active, other.model.mismatch(self.model))
        return None

    async def serve(self, release_id: str, commit: Callable[[], None] = lambda: None) -> None:
        """Check the release, load it, verify it, `commit`, and only then let requests have it."""
        release = await self._open(release_id)
        with _refusing(release_id):
            loaded = await self._loader.prepare(release, self.active)
            if loaded.weights == self.active.weights and not self._loader.broken:
                await self._loader.verify(loaded)
                await asyncio.to_thread(commit)
                self.active = loaded
                await self.members.unload_all()
                return
            await self.members.unload_all()  # Live requests would wait for theirs to drain.
            async with self._leases.alone(self._drain_seconds):
                self._held.clear()
                await self._loader.change_weights(self.active, loaded, commit)
                self.active = loaded

    async def _swap(self, change: Callable[[History], None]) -> LoadedRelease:
        def commit() -> None:
            with self.registry.editing(self.model) as stored:
                stored.promoted = history.promoted

        async with self._swapping:
            history = await asyncio.to_thread(self.registry.history, self.model)
            history.promoted = [release_id for release_id in history.promoted if release_id not in self._unusable]
            change(history)
            await self._counted(history.active, commit)
            self._unusable.clear()
            return self.active

    async def follow(self) -> None:
        """Serve what another replica, or a command, has promoted in the same home."""
        async with self._swapping:
            wanted = (await asyncio.to_thread(self.registry.history, self.model)).active
            if wanted != self._not_followed:
                self._not_followed = None
            if wanted not in (self.active.id, self._not_followed, *self._unusable):
                try:
                    await self._counted(wanted)
                except KnowsvcError as error:
                    if error.code != "drain_timeout":
                        self._not_followed = wanted
                    logger.warning("%s. Release %s goes on serving", error, self.active.id)

    async def _counted(self, release_id: str, commit: Callable[[], None] = lambda: None) -> None:
        try:
            await self.serve(release_id, commit)
        except ReleaseError:
            telemetry.swaps.labels("failed").inc()
            raise
        telemetry.swaps.labels("ok").inc()
        self.announce()

    async def _beside_active(self, release_id: str) -> LoadedRelease:
        if release_id not in self._held:
            release = await self._open(release_id)
            with _refusing(release_id):
                if (weights.weights_key(release) if release else BASE) != self.active.weights.key:
                    raise ReleaseError(f"its weights are not those of {self.active.id}, and an engine holds one set")
                loaded = await self._loader.prepare(release, self.active)
                await self._loader.verify(loaded)
            self._held = dict([*self._held.items(), (release_id, loaded)][-_MOST_HELD:])
        return self._held[release_id]

    async def _open(self, release_id: str) -> Release | None:
        # After a swap that broke, the engine holds nothing that was checked.
        loaded = BASE if self._loader.broken else self.active.id
        return None if release_id == BASE else await asyncio.to_thread(self.registry.open_beside, release_id, loaded)


@contextmanager
def _refusing(release_id: str) -> Iterator[None]:
    try:
        yield
    except ReleaseError as error:
        raise ReleaseError(f"Release {release_id} is refused: {error}", code=error.code) from error
