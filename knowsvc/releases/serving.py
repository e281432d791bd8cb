"""Which release serves: recovered at a start, leased to each request, and swapped."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from importlib.resources import files

from knowsvc import telemetry
from knowsvc.engines.base import Adapter, Engine
from knowsvc.errors import EngineError, KnowsvcError, ReleaseError
from knowsvc.identity import ModelIdentity
from knowsvc.releases import probing, weights
from knowsvc.releases.format import BASE, META_ADAPTER, Probe, Release
from knowsvc.releases.leases import Leases
from knowsvc.releases.registry import History, Registry
from knowsvc.releases.weights import Weights
from knowsvc.verdict.calibration import Calibration

logger = logging.getLogger(__name__)

_BASE_PROBE = "The capital of France is Paris."


@dataclass(frozen=True)
class Loaded:
    id: str
    calibration: Calibration | None
    weights: Weights
    meta_adapter: Adapter = None
    probe: Probe | None = None
    # Releases with equal keys give the same signals, whatever their calibrations.
    model_key: str = BASE


class Releases:
    def __init__(self, registry: Registry, engine: Engine, drain_seconds: float) -> None:
        self.registry = registry
        self.model = engine.model.identity
        self.active = self._base = Loaded(BASE, shipped_calibration(self.model), Weights(BASE, engine.model.folder))
        self._engine = engine
        self._drain_seconds = drain_seconds
        self._leases = Leases()
        self._swapping = asyncio.Lock()
        # Releases that have passed their probe on the weights that the engine now holds.
        self._held: dict[str, Loaded] = {}
        self._adapters: dict[str, Adapter] = {}
        self._base_probe: Probe | None = None
        self._broken: str | None = None
        # Promoted, but they did not load at the start. A rollback passes over them.
        self._unusable: set[str] = set()
        # Another replica's promotion that did not load here. It is not tried again unasked.
        self._not_followed: str | None = None

    def announce(self) -> None:
        telemetry.now_serving(self.active.id)
        if (calibration := self.active.calibration) and calibration.heads:
            logger.info("Release %s is active, with its %s calibration", self.active.id, calibration.source)
        else:
            logger.warning(
                "%s has no calibration, so replies say calibrated: false. To calibrate it, run "
                "`knowsvc calibrate DATA --promote` on your own questions, or for a start with `starter` as DATA",
                self.model.name,
            )

    def check_health(self) -> None:
        if self._broken:
            raise EngineError(self._broken, status=503)

    @asynccontextmanager
    async def lease(self, release_id: str | None = None) -> AsyncIterator[Loaded]:
        """A request keeps the release that it began with, whatever is promoted meanwhile."""
        async with self._leases.shared():
            self.check_health()
            yield self.active if release_id in (None, self.active.id) else await self._beside_active(str(release_id))

    async def promote(self, release_id: str) -> Loaded:
        return await asyncio.shield(self._swap(lambda history: history.promote(release_id)))

    async def rollback(self) -> Loaded:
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
        """Check the release, load it, probe it, `commit`, and only then let requests have it."""
        release = await self._open(release_id)
        with _refusing(release_id):
            loaded = await self._prepare(release)
            if loaded.weights == self.active.weights and not self._broken:
                await self._verify(loaded)
                await asyncio.to_thread(commit)
                self.active = loaded
                return
            async with self._leases.alone(self._drain_seconds):
                await self._change_weights(loaded, commit)

    async def _swap(self, change: Callable[[History], None]) -> Loaded:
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

    async def _change_weights(self, loaded: Loaded, commit: Callable[[], None]) -> None:
        if self._base_probe is None:
            tokens = self._engine.model.tokenizer.encode(_BASE_PROBE, add_special_tokens=False)
            self._base_probe = await probing.record(self._engine, tokens)
        self._held.clear()
        touched = False
        try:
            await self._load_weights(loaded)
            touched = True
            await self._verify(loaded, reloaded=True)
            await asyncio.to_thread(commit)
        except Exception as error:
            if touched or not isinstance(error, ReleaseError):
                await self._restore()
            raise ReleaseError(str(error)) from error
        self.active, self._broken = loaded, None

    async def _restore(self) -> None:
        try:
            await self._load_weights(self.active)
            await self._verify(self.active, reloaded=True)
        except Exception as error:
            logger.exception("Release %s could not be loaded again", self.active.id)
            self._broken = f"A swap failed, and so did going back ({error}). Promote a release, or restart the server"

    async def _load_weights(self, loaded: Loaded) -> None:
        assert loaded.weights.folder is not None
        await self._engine.load_weights(loaded.weights.folder.absolute())

    async def _verify(self, loaded: Loaded, *, reloaded: bool = False) -> None:
        if probe := loaded.probe or (self._base_probe if reloaded else None):
            await probing.verify(self._engine, probe, loaded.meta_adapter)

    async def _beside_active(self, release_id: str) -> Loaded:
        if release_id not in self._held:
            release = await self._open(release_id)
            with _refusing(release_id):
                if (weights.weights_key(release) if release else BASE) != self.active.weights.key:
                    raise ReleaseError(f"its weights are not those of {self.active.id}, and an engine holds one set")
                loaded = await self._prepare(release)
                await self._verify(loaded)
            self._held[release_id] = loaded
        return self._held[release_id]

    async def _open(self, release_id: str) -> Release | None:
        return None if release_id == BASE else await asyncio.to_thread(self.registry.open, release_id)

    async def _prepare(self, release: Release | None) -> Loaded:
        """Everything that can be done while requests still run."""
        if release is None:
            return self._base
        if reason := release.calibration.mismatch(self.model):
            raise ReleaseError(reason, code="release_mismatch")
        known = {held.key: held for held in (self._base.weights, self.active.weights)}.get(weights.weights_key(release))
        ready = known or await asyncio.to_thread(weights.prepare, release, self._base.weights.folder)
        probe = release.probe() if release.manifest.parts else None
        return Loaded(
            release.manifest.id, release.calibration, ready, await self._meta_adapter(release), probe, release.model_key
        )

    async def _meta_adapter(self, release: Release) -> Adapter:
        if "meta_adapter" not in release.manifest.parts:
            return None
        key = release.content_key(name for name in release.manifest.files if name.startswith(f"{META_ADAPTER}/"))
        if key not in self._adapters:
            self._adapters[key] = await self._engine.load_adapter(release.folder / META_ADAPTER)
        return self._adapters[key]


@contextmanager
def _refusing(release_id: str) -> Iterator[None]:
    try:
        yield
    except ReleaseError as error:
        raise ReleaseError(f"Release {release_id} is refused: {error}", code=error.code) from error


def shipped_calibration(model: ModelIdentity) -> Calibration | None:
    for path in (files("knowsvc.releases") / "shipped").iterdir():
        calibration = Calibration.model_validate_json(path.read_bytes())
        if calibration.mismatch(model) is None:
            return calibration
    return None
