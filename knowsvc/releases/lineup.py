"""Which release calibrates each profile, and how a promotion or a rollback changes that.

All profiles share one set of weights. Each has its own calibration for them, or else the general one: that is the one
that the weights came with, or a later fit that is nobody's own. So no profile's refit ever serves another.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from knowsvc.common.profiles import is_demo, without_demo
from knowsvc.errors import KnowsvcError, ReleaseError, RequestError
from knowsvc.protocol import DEFAULT_PROFILE
from knowsvc.releases.format import BASE
from knowsvc.releases.history import History
from knowsvc.releases.registry import Registry


@dataclass(frozen=True)
class Lineup:
    """A history, read together with the releases that it names."""

    registry: Registry
    history: History

    def serving(self, profile: str) -> str:
        return next(self.candidates(profile))

    def candidates(self, profile: str) -> Iterator[str]:
        """The releases that may calibrate a profile, the right one first. The others stand in if it is damaged."""
        if profile != DEFAULT_PROFILE:
            for release_id in reversed(self.history.of(profile, self._weights)):
                if release_id == BASE:
                    break
                yield release_id
            yield from self._general()
        yield self.history.active

    def target(self, release_id: str, profile: str | None) -> str:
        """The profile whose history a promotion joins. Unless one is named, that is the one it was fitted for."""
        if release_id == BASE:
            return profile or DEFAULT_PROFILE
        manifest = self.registry.manifest(release_id)
        if not manifest.is_trained:
            return profile or manifest.profile
        if profile not in (None, DEFAULT_PROFILE, manifest.profile):
            raise ReleaseError(f"Release {release_id} changes the model, which all profiles share: name no profile")
        return DEFAULT_PROFILE

    def promote(self, release_id: str, target: str, named: Collection[str], *, force: bool) -> None:
        """A named profile's calibration for weights that are not active is kept, and serves once they are."""
        if target == DEFAULT_PROFILE:
            calibrated = [name for name in named if name != DEFAULT_PROFILE and self._has_its_own(name)]
            self.history.promote(release_id)
            if not force and (lost := [name for name in calibrated if not self._has_its_own(name)]):
                raise _stranding(release_id, lost)
        elif release_id == BASE:
            self.history.promote_for(target, self._weights, BASE)
        else:
            release = self.registry.open(release_id, check_model=False)
            if reason := release.calibration.mismatch(self.history.model):
                raise ReleaseError(f"Release {release_id} is refused: {reason}", code="release_mismatch")
            self.history.promote_for(target, release.model_key, release_id)

    def step_back(self, profile: str) -> None:
        """A rollback is never refused for a profile's sake: it is how a bad release is taken away."""
        if profile == DEFAULT_PROFILE:
            self.history.step_back()
        else:
            self.history.step_back_for(profile, self._weights)

    def is_own(self, profile: str, release_id: str) -> bool:
        """Whether the release was fitted for the profile, or was promoted for it."""
        chosen = self.history.promoted if profile == DEFAULT_PROFILE else self.history.of(profile, self._weights)
        if release_id != BASE:
            with suppress(KnowsvcError):
                manifest = self.registry.manifest(release_id)
                return manifest.profile == profile or (release_id in chosen and not manifest.is_trained)
        return False

    def _has_its_own(self, profile: str) -> bool:
        return self.is_own(profile, self.serving(profile))

    @property
    def _weights(self) -> str:
        return self._weights_of(self.history.active)

    def _weights_of(self, release_id: str) -> str:
        """Damage to one release must not bar the way to another, so one that cannot be read has weights of its own."""
        with suppress(KnowsvcError):
            return BASE if release_id == BASE else self.registry.manifest(release_id).model_key
        return release_id

    def _general(self) -> Iterator[str]:
        weights = self._weights
        for release_id in reversed([BASE, *self.history.promoted]):
            if self._weights_of(release_id) == weights and self._is_general(release_id):
                yield release_id
        # A refit may have been promoted without the release that brought its weights.
        with suppress(KnowsvcError):
            yield self.registry.open(self.history.active, check_model=False).model_folder.name

    def _is_general(self, release_id: str) -> bool:
        if release_id != BASE:
            with suppress(KnowsvcError):
                release = self.registry.open(release_id, check_model=False)
                return release.manifest.is_trained or release.calibration.source != "own"
        return release_id == BASE


def refuse_demo(profile: str) -> None:
    """Every fit and every training run first lists its profile's releases, so this keeps a demo's labels from them."""
    if is_demo(profile):
        message = f"profile: {profile!r} is a demo, with no releases of its own: name {without_demo(profile)!r}"
        raise RequestError(message, param="profile", code="demo_profile")


def _stranding(release_id: str, profiles: list[str]) -> ReleaseError:
    refits = " and ".join(f"`knowsvc calibrate DATA --profile {name} --promote`" for name in profiles)
    return ReleaseError(
        f"Release {release_id} is refused: it would leave {', '.join(profiles)} with only the general calibration, as "
        f"a profile's own belongs to one set of weights. Run `knowsvc releases promote {release_id} --force`, "
        f"and then {refits}",
        code="profile_uncalibrated",
    )
