"""Put a release's weights and adapters into the engine, prove that they took, and undo a load that failed."""

import asyncio
import logging
import weakref
from collections.abc import Callable
from dataclasses import replace

from knowsvc.calibration.store import shipped_calibration
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.engines.base import Adapter, Engine
from knowsvc.errors import EngineError, ReleaseError
from knowsvc.releases import verification, weights
from knowsvc.releases.format import BASE, DIRECT_ADAPTER, META_ADAPTER, ReferenceLogprobs, Release
from knowsvc.releases.loaded import Adapters, LoadedRelease
from knowsvc.releases.readouts import load_readout, read_reader_adapter
from knowsvc.releases.weights import Weights
from knowsvc.signals.probes import Probes

logger = logging.getLogger(__name__)


class Loader:
    """The one writer of an engine's weights. `broken` says why it holds no good ones, if it holds none."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        base = LoadedRelease(BASE, shipped_calibration(engine.model.identity), Weights(BASE, engine.model.folder))
        self.base = self._with_calibration(base)
        self.broken: str | None = None
        # An adapter leaves the engine when the last release, or request, that holds it has gone.
        self._adapters: weakref.WeakValueDictionary[str, Adapter] = weakref.WeakValueDictionary()
        self._base_reference: ReferenceLogprobs | None = None

    def check_health(self) -> None:
        if self.broken:
            raise EngineError(self.broken, status=503)

    async def prepare(self, release: Release | None, active: LoadedRelease) -> LoadedRelease:
        """Everything that can be done while requests still run. None is `base`."""
        if release is None:
            return self.base
        if reason := release.calibration.mismatch(self._engine.model.identity):
            raise ReleaseError(reason, code="release_mismatch")
        known = {held.key: held for held in (self.base.weights, active.weights)}.get(weights.weights_key(release))
        parts = release.manifest.parts
        loaded = LoadedRelease(
            release.manifest.id,
            release.calibration,
            known or await asyncio.to_thread(weights.prepare, release, self.base.weights.folder),
            Adapters(await self._adapter(release, DIRECT_ADAPTER), await self._adapter(release, META_ADAPTER)),
            load_readout(release.model_folder, self._engine.model) if "meta_readout" in parts else None,
            read_reader_adapter(release.model_folder) if "reader_adapter" in parts else None,
            states_confidence="stated_confidence" in parts,
            reference=release.reference() if release.manifest.has_reference else None,
            model_key=release.model_key,
        )
        return self._with_calibration(loaded)

    def recalibrated(self, active: LoadedRelease, release: Release) -> LoadedRelease:
        """A release that has the weights and adapters of `active`, with its own calibration."""
        if reason := release.calibration.mismatch(self._engine.model.identity):
            raise ReleaseError(f"Release {release.manifest.id} is refused: {reason}")
        return self._with_calibration(replace(active, id=release.manifest.id, calibration=release.calibration))

    def _with_calibration(self, loaded: LoadedRelease) -> LoadedRelease:
        """The release with what its calibration asks of the engine."""
        if (calibration := loaded.calibration) is None:
            return loaded
        model = self._engine.model
        prompts = {language: calibration.meta_prompt(language) for language in META_PROMPTS}
        probes = (
            Probes(calibration.all_probes(model.default_depth)) if model.has_states and calibration.has_probes else None
        )
        return replace(loaded, probes=probes, meta_prompts=prompts)

    async def verify(self, loaded: LoadedRelease, *, reloaded: bool = False) -> None:
        if reference := loaded.reference or (self._base_reference if reloaded else None):
            await verification.verify(self._engine, reference, loaded)

    async def change_weights(self, active: LoadedRelease, loaded: LoadedRelease, commit: Callable[[], None]) -> None:
        """No request may be running. After a failure the engine holds `active` again, or is marked as broken."""
        if self._base_reference is None:
            self._base_reference = await verification.record(self._engine, self.base)
        touched = False
        try:
            await self._load_weights(loaded)
            touched = True
            await self.verify(loaded, reloaded=True)
            await asyncio.to_thread(commit)
        except Exception as error:
            if touched or not isinstance(error, ReleaseError):
                await self._restore(active)
            raise ReleaseError(str(error)) from error
        self.broken = None

    async def _restore(self, active: LoadedRelease) -> None:
        try:
            await self._load_weights(active)
            await self.verify(active, reloaded=True)
        except Exception as error:
            logger.exception("Release %s could not be loaded again", active.id)
            self.broken = f"A swap failed, and so did going back ({error}). Promote a release, or restart the server"

    async def _load_weights(self, loaded: LoadedRelease) -> None:
        assert loaded.weights.folder is not None
        await self._engine.load_weights(loaded.weights.folder.absolute())

    async def _adapter(self, release: Release, part: str) -> Adapter:
        if part not in release.manifest.parts:
            return None
        key = release.manifest.content_key(name for name in release.manifest.files if name.startswith(f"{part}/"))
        if (adapter := self._adapters.get(key)) is None:
            adapter = self._adapters[key] = await self._engine.load_adapter(release.model_folder / part)
        return adapter
