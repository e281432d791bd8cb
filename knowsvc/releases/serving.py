"""Which release serves: recovered at a start, leased to each request, and swapped."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files

from knowsvc.errors import KnowsvcError, ReleaseError
from knowsvc.identity import ModelIdentity
from knowsvc.releases.format import BASE
from knowsvc.releases.registry import History, Registry
from knowsvc.verdict.calibration import Calibration

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    id: str
    calibration: Calibration | None


class Releases:
    def __init__(self, registry: Registry, model: ModelIdentity) -> None:
        self.registry = registry
        self.model = model
        self._loaded = {BASE: Loaded(BASE, shipped_calibration(model))}
        self._swapping = asyncio.Lock()
        self.active = self._recover()

    def announce(self) -> None:
        if calibration := self.active.calibration:
            logger.info("Release %s is active, with its %s calibration", self.active.id, calibration.source)
        else:
            logger.warning(
                "%s has no calibration, so replies say calibrated: false. To calibrate it, run "
                "`knowsvc calibrate DATA --promote` on your own questions, or on triviaqa:train with --limit 2000",
                self.model.name,
            )

    @contextmanager
    def lease(self, release_id: str | None = None) -> Iterator[Loaded]:
        """A request keeps the release that it began with, whatever is promoted meanwhile."""
        if release_id is None:
            yield self.active
        else:
            yield self._loaded.get(release_id) or self._load(release_id)

    async def promote(self, release_id: str) -> Loaded:
        return await self._swap(lambda history: history.promote(release_id))

    async def rollback(self) -> Loaded:
        return await self._swap(lambda history: history.step_back(self.active.id))

    async def _swap(self, change: Callable[[History], None]) -> Loaded:
        def swap() -> Loaded:
            with self.registry.editing(self.model) as history:
                change(history)
                loaded = self._load(history.active)
            self.active = loaded
            return loaded

        async with self._swapping:
            loaded = await asyncio.to_thread(swap)
        self.announce()
        return loaded

    def _load(self, release_id: str) -> Loaded:
        if release_id != BASE:
            calibration = self.registry.open(release_id).calibration
            if reason := calibration.mismatch(self.model):
                raise ReleaseError(f"Release {release_id} is refused: {reason}", code="release_mismatch")
            self._loaded[release_id] = Loaded(release_id, calibration)
        return self._loaded[release_id]

    def _recover(self) -> Loaded:
        """The last promoted release that still loads."""
        promoted = self.registry.history(self.model).promoted
        for release_id in reversed(promoted):
            try:
                return self._load(release_id)
            except KnowsvcError as error:
                logger.warning("%s. The release before it serves instead", error)
        if not promoted:
            for other in self.registry.histories():
                if other.model.name == self.model.name and other.active != BASE:
                    logger.warning("Release %s is refused: %s", other.active, other.model.mismatch(self.model))
        return self._loaded[BASE]


def shipped_calibration(model: ModelIdentity) -> Calibration | None:
    for path in (files("knowsvc.releases") / "shipped").iterdir():
        calibration = Calibration.model_validate_json(path.read_bytes())
        if calibration.mismatch(model) is None:
            return calibration
    return None
