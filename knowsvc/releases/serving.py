"""Which release serves: recovered at a start, leased to each request, and swapped."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial

from safetensors import SafetensorError

from knowsvc.calibration.heads import OUTDATED
from knowsvc.common import telemetry
from knowsvc.common.profiles import without_demo
from knowsvc.common.rpc import Methods, Peer
from knowsvc.engines.base import Engine
from knowsvc.errors import KnowsvcError, ReleaseError
from knowsvc.protocol import DEFAULT_PROFILE
from knowsvc.releases import weights
from knowsvc.releases.changes import THE_SERVER, Action, Change
from knowsvc.releases.followers import Followers, all_of
from knowsvc.releases.format import BASE, Release
from knowsvc.releases.history import History
from knowsvc.releases.leases import Leases
from knowsvc.releases.lineup import Lineup, refuse_demo
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.releases.loader import Loader
from knowsvc.releases.members import Members
from knowsvc.releases.profiles import load_profiles
from knowsvc.releases.registry import Registry, no_such_release
from knowsvc.releases.weights import Weights

logger = logging.getLogger(__name__)

# Releases beside the active one that stay loaded for `abstention.release`. Each may hold an engine's adapter slots.
_MOST_HELD = 2
# These refusals are about what was asked, so they are no failed swaps.
_NEVER_TRIED = ("nothing_to_roll_back", "profile_uncalibrated")
Commit = Callable[[], None]


class Releases:
    """The releases as one server holds them: the active one, each profile's, a few others, and a trainer's members."""

    def __init__(
        self, registry: Registry, engine: Engine, drain_seconds: float, profiles: Collection[str] = (DEFAULT_PROFILE,)
    ) -> None:
        self.registry = registry
        self.model = engine.model.identity
        self.members = Members(registry.home, engine)
        self._loader = Loader(engine)
        self.active = self._loader.base
        self._profile_names = profiles
        # The release of each profile that the active one does not serve as it is, and the history that gave them.
        self._profiles: dict[str, LoadedRelease] = {}
        self._followed = History(model=self.model)
        self._no_states = engine.model.no_states
        self._drain_seconds = drain_seconds
        self._leases = Leases()
        self._alone = AsyncExitStack()
        self._swapping = asyncio.Lock()
        self._followers = Followers()
        # In a follower, what it will serve if the first process's swap succeeds.
        self._staged: tuple[LoadedRelease, dict[str, LoadedRelease], History] | None = None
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
            if calibration.needs_word_rules:
                logger.warning(OUTDATED)
            if calibration.has_probes and self._no_states:
                logger.warning("Without hidden states, its less accurate heads serve")
        else:
            logger.warning(
                "%s has no calibration, so its confidences are rough, and replies say calibrated: false. Unless /ready "
                "shows that the server is calibrating itself, run `knowsvc calibrate --promote`",
                self.model.name,
            )

    def of(self, profile: str) -> LoadedRelease:
        return self._profiles.get(without_demo(profile), self.active)

    def check_visible(self, release_id: str, profiles: Collection[str] | None) -> None:
        """To a key that may use only these profiles, another's refit does not exist."""
        if profiles and release_id not in (BASE, *(self.of(name).id for name in profiles)):
            manifest = self.registry.manifest(release_id)
            if not manifest.is_trained and manifest.profile not in profiles:
                raise no_such_release(release_id)

    def check_health(self) -> None:
        self._loader.check_health()

    @asynccontextmanager
    async def lease(
        self, release_id: str | None = None, profile: str = DEFAULT_PROFILE
    ) -> AsyncIterator[LoadedRelease]:
        """A request keeps the release that it began with, whatever is promoted meanwhile."""
        async with self._leases.shared():
            self.check_health()
            own = self.of(profile)
            yield own if release_id in (None, own.id) else await self._beside_active(str(release_id))

    @asynccontextmanager
    async def lease_member(self, member_id: str) -> AsyncIterator[LoadedRelease]:
        async with self.members.using(member_id) as member, self.lease():
            yield member

    async def load_member(self, member_id: str, release_id: str, meta_prompt: str | None = None) -> None:
        """A swap ends every member, and none is loaded while one runs."""
        async with self._swapping:
            serving = {each.id: each for each in (*self._profiles.values(), self.active)}
            if (parent := serving.get(release_id)) is None:
                raise ReleaseError(f"Release {self.active.id} replaced {release_id} during the run: run it again")
            prompts = {**parent.meta_prompts, "en": meta_prompt or parent.meta_prompt("en")}
            await self.members.load(member_id, replace(parent, meta_prompts=prompts))

    async def target(self, release_id: str, profile: str | None = None) -> str:
        return await asyncio.to_thread(Lineup(self.registry, self._followed).target, release_id, profile)

    async def promote(
        self, release_id: str, profile: str | None = None, *, force: bool = False, by: str = THE_SERVER
    ) -> LoadedRelease:
        """Returns the release that then serves the profile."""
        target = await self.target(release_id, profile)

        def change(lineup: Lineup) -> None:
            lineup.promote(release_id, target, self._profile_names, force=force)

        return await asyncio.shield(self._swap(target, change, "promote", by))

    async def rollback(self, profile: str = DEFAULT_PROFILE, *, by: str = THE_SERVER) -> LoadedRelease:
        return await asyncio.shield(self._swap(profile, lambda lineup: lineup.step_back(profile), "rollback", by))

    async def recover(self) -> None:
        """Serve the last promoted release that still loads."""
        history = self.registry.history(self.model)
        for release_id in dict.fromkeys(reversed(history.promoted)):
            try:
                return await self.serve(release_id, history)
            except KnowsvcError as error:
                self.check_health()
                self._unusable.add(release_id)
                logger.warning("%s. The release before it serves instead", error)
        for other in () if history.promoted else self.registry.histories():
            if other.model.name == self.model.name and other.active != BASE:
                logger.warning("Release %s is refused: %s", other.active, other.model.mismatch(self.model))
        return await self._recalibrate(history)

    async def serve(self, release_id: str, history: History | None = None, commit: Commit = lambda: None) -> None:
        """Check the release, load it, verify it, `commit`, and only then let requests have it."""
        release, history = await self._open(release_id), history or self._followed
        with _refusing(release_id):
            loaded = await self._loader.prepare(release, self.active)
            profiles = await self._load_profiles(history, loaded)
            async with self._staging(self._followers, loaded, history):
                if loaded.weights == self.active.weights and not self._loader.broken:
                    await self._loader.verify(loaded)
                    await asyncio.to_thread(commit)
                    self.active, self._profiles, self._followed = loaded, profiles, history
                    await self.members.unload_all()
                    return
                await self.members.unload_all()  # Live requests would wait for theirs to drain.
                async with self._alone:
                    await all_of(self._drain(), self._followers.call("drain"))
                    await self._loader.change_weights(self.active, loaded, commit)
                    self.active, self._profiles, self._followed = loaded, profiles, history

    async def add_follower(self, peer: Peer) -> None:
        """Have a further API process serve what this one does, from now on."""
        async with self._swapping:
            async with self._staging(Followers(peer), self.active, self._followed):
                pass
            self._followers.peers.append(peer)

    def following(self) -> Methods:
        """What a further API process answers, for the first one to swap it."""
        return {"stage": self._stage, "drain": self._drain, "settle": self._settle, "recalibrate": self._recalibrate}

    @asynccontextmanager
    async def _staging(self, followers: Followers, loaded: LoadedRelease, history: History) -> AsyncIterator[None]:
        """The followers get ready for a release, and serve it after the block if this process then does."""
        try:
            await followers.call("stage", loaded.id, replace(loaded.weights, scratch=None), history)
            yield
        finally:
            is_served = self.active is loaded and self._followed is history
            await followers.call("settle", is_served, self._loader.broken)

    async def _stage(self, release_id: str, checked: Weights, history: History) -> None:
        """The first process has checked the release's weights, and only it will load them."""
        release = None
        if release_id != BASE:
            release = await asyncio.to_thread(self.registry.open, release_id, check_model=False)
        loaded = await self._loader.prepare(release, replace(self.active, weights=checked))
        self._staged = loaded, await self._load_profiles(history, loaded), history

    async def _drain(self) -> None:
        """Have the weights alone until `_alone` is closed."""
        await self._alone.enter_async_context(self._leases.alone(self._drain_seconds))
        self._held.clear()

    async def _settle(self, is_served: bool, broken: str | None) -> None:
        if is_served and self._staged:
            self.active, self._profiles, self._followed = self._staged
        self._staged, self._loader.broken = None, broken
        await self._alone.aclose()

    async def _swap(self, profile: str, change: Callable[[Lineup], None], action: Action, by: str) -> LoadedRelease:
        """The home is locked from reading the history to writing it, so that two replicas' changes both count."""
        refuse_demo(profile)
        if profile != DEFAULT_PROFILE:
            await self.follow()  # Its calibrations are those of the weights that the home has as active.
        async with self._swapping:
            with self._counting():
                async with self.registry.locked(self.model) as history:
                    if profile == DEFAULT_PROFILE:
                        history.promoted = [each for each in history.promoted if each not in self._unusable]
                        await asyncio.to_thread(change, Lineup(self.registry, history))
                        await self.serve(history.active, history, partial(self.registry.save, history))
                        self._unusable.clear()
                    else:
                        await asyncio.to_thread(change, Lineup(self.registry, history))
                        await asyncio.to_thread(self.registry.save, history)
                        await self._recalibrate(history)
                    done = Change(action=action, by=by, profile=profile, release=self.of(profile).id)
                    await asyncio.to_thread(done.record, self.registry.home)
            return self.of(profile)

    async def follow(self) -> None:
        """Serve what another replica, or a command, has promoted in the same home."""
        async with self._swapping:
            history = await asyncio.to_thread(self.registry.history, self.model)
            if (wanted := history.active) != self._not_followed:
                self._not_followed = None
            if wanted not in (self.active.id, self._not_followed, *self._unusable):
                try:
                    with self._counting():
                        await self.serve(wanted, history)
                except KnowsvcError as error:
                    if error.code != "drain_timeout":
                        self._not_followed = wanted
                    logger.warning("%s. Release %s goes on serving", error, self.active.id)
            if history != self._followed:
                await self._recalibrate(history)

    async def _recalibrate(self, history: History) -> None:
        """Give each profile what the history has for it. The weights stay, so nothing is paused or unloaded."""
        self._profiles, self._followed = await self._load_profiles(history, self.active), history
        await self._followers.call("recalibrate", history)

    async def _load_profiles(self, history: History, active: LoadedRelease) -> dict[str, LoadedRelease]:
        lineup = Lineup(self.registry, history.up_to(active.id))
        return await asyncio.to_thread(load_profiles, lineup, self._loader, active, self._profile_names)

    @contextmanager
    def _counting(self) -> Iterator[None]:
        try:
            yield
        except ReleaseError as error:
            if error.code not in _NEVER_TRIED:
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
    except (OSError, SafetensorError) as error:  # A patch is applied on disk, and that may be full.
        raise ReleaseError(f"Release {release_id} could not be loaded: {error}") from error
