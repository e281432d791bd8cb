"""A trainer's members: adapters on the active release's weights, which answer only the trainer.

The trainer leaves a member's files in the home, and names it by id. One that is not used for a while is unloaded, so a
trainer that dies leaves nothing behind. A member with no adapter of its own is the active release, at training's pace.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from knowsvc.common import telemetry
from knowsvc.engines.base import Adapter, Engine
from knowsvc.errors import NotFoundError, ReleaseError, RequestError
from knowsvc.releases.format import DIRECT_ADAPTER, META_ADAPTER, STATED_CONFIDENCE, is_plain_name
from knowsvc.releases.loaded import Adapters, LoadedRelease
from knowsvc.releases.readouts import load_readout

IDLE_SECONDS = 15


def member_folder(home: Path, member_id: str) -> Path:
    return home / "members" / member_id


@dataclass
class _Member:
    loaded: LoadedRelease
    own: list[Adapter] = field(default_factory=list)
    # Each running request's way to be broken off.
    requests: set[asyncio.Timeout] = field(default_factory=set)
    used: float = field(default_factory=time.monotonic)


class Members:
    """The members that are loaded in one engine."""

    def __init__(self, home: Path, engine: Engine) -> None:
        self._home = home
        self._engine = engine
        self._members: dict[str, _Member] = {}
        self._places: asyncio.Semaphore | None = None

    async def load(self, member_id: str, active: LoadedRelease) -> None:
        """One at a time: `Releases.load_member` holds the lock that swaps take."""
        room, folder = self._engine.training_room(), member_folder(self._home, member_id)
        if not is_plain_name(member_id) or not folder.is_dir():
            raise NotFoundError(f"Member {member_id[:100]!r} is not in the server's home: share its KNOWSVC_HOME")
        parts = [part for part in (DIRECT_ADAPTER, META_ADAPTER) if (folder / part).is_dir()]
        await self.unload(member_id)
        if len(parts) + sum(len(member.own) for member in self._members.values()) > room.members:
            raise RequestError("Every slot for a member is taken", code="no_member_slot", status=429)
        self._places = self._places or asyncio.Semaphore(room.requests)
        try:
            readout = load_readout(folder, self._engine.model)
            own = {part: await self._engine.load_adapter(folder / part) for part in parts}
        except ReleaseError as error:
            raise ReleaseError(f"The member is refused: {error}") from error
        loaded = replace(active, training=True)
        if own or readout:
            # It keeps the active calibration, so that it runs the same passes and tells small talk in the same way.
            adapters = Adapters(own.get(DIRECT_ADAPTER), own.get(META_ADAPTER))
            states = (folder / STATED_CONFIDENCE).exists()
            loaded = replace(loaded, id=member_id, adapters=adapters, meta_readout=readout, states_confidence=states)
        self._members[member_id] = _Member(loaded, list(own.values()))
        telemetry.members.set(len(self._members))

    @asynccontextmanager
    async def using(self, member_id: str) -> AsyncIterator[LoadedRelease]:
        """Waits for a place among the requests that training may have in the engine."""
        if (member := self._members.get(member_id)) is None or self._places is None:
            raise _gone(member_id)
        try:
            async with asyncio.timeout(None) as request:
                member.requests.add(request)
                try:
                    async with self._places:
                        yield member.loaded
                finally:
                    member.requests.remove(request)
                    member.used = time.monotonic()
        except TimeoutError:
            raise _gone(member_id) from None

    async def unload(self, *member_ids: str) -> None:
        """Their running requests fail."""
        members = [self._members.pop(member_id) for member_id in member_ids if member_id in self._members]
        telemetry.members.set(len(self._members))
        for member in members:
            for request in member.requests:
                request.reschedule(0)
        for member in members:
            for adapter in member.own:
                await self._engine.unload_adapter(adapter)

    async def unload_all(self) -> None:
        await self.unload(*self._members)

    async def unload_idle(self) -> None:
        stale = time.monotonic() - IDLE_SECONDS
        await self.unload(*(name for name, each in self._members.items() if not each.requests and each.used < stale))


def _gone(member_id: str) -> NotFoundError:
    message = f"Member {member_id[:100]!r} is not loaded: the server restarted or swapped, or it lay unused"
    return NotFoundError(message, code="member_not_found")
