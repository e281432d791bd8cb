"""The release routes' work, done on a home with no server running and no model loaded."""

import getpass
import os
from collections.abc import Collection

from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import ReleaseError
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.releases import listing
from knowsvc.releases.changes import Action, Change
from knowsvc.releases.format import BASE
from knowsvc.releases.lineup import Lineup
from knowsvc.releases.registry import Registry


class Offline:
    """A stand-in for a server's client, for the commands that act on releases."""

    def __init__(
        self, registry: Registry, model_name: str | None, profile: str | None = None, named: Collection[str] = ()
    ) -> None:
        """`named` are the profiles that exist. Where they are not known, each that the home has heard of counts."""
        self.profile = profile
        self._registry = registry
        self._model_name = model_name
        self._named = named

    async def releases(self) -> Json:
        profile = self.profile or DEFAULT_PROFILE
        histories = [h for h in self._registry.histories() if self._model_name in (None, h.model.name)]
        active = {Lineup(self._registry, history).serving(profile) for history in histories} or {BASE}
        data = [
            {**release, "active": release["id"] in active}
            for release in listing.summaries(self._registry, None)
            if release["id"] == BASE or self._model_name in (None, release["model"]["name"])
        ]
        shown = listing.within(data, self.profile and [self.profile], active)
        return {"active": None, "profile": profile, "data": shown, "changes": listing.changes(self._registry, profile)}

    async def release(self, release_id: str) -> Json:
        return listing.details(self._registry, release_id, None)

    async def promote(self, release_id: str, *, profile: str | None = None, force: bool = False) -> Json:
        model = self._promoted_model() if release_id == BASE else self._registry.manifest(release_id).model
        if self._model_name not in (None, model.name):
            raise ReleaseError(f"Release {release_id} is refused: it was made for {model.name}, not {self._model_name}")
        with self._registry.editing(model) as history:
            lineup = Lineup(self._registry, history)
            if (target := lineup.target(release_id, profile)) == DEFAULT_PROFILE and release_id != BASE:
                self._registry.open_beside(release_id, history.active)
            named = self._named or {*history.profiles, *(each.profile for each in self._registry.manifests())}
            lineup.promote(release_id, target, sorted(named), force=force)
        return self._recorded("promote", lineup, target)

    async def rollback(self) -> Json:
        profile = self.profile or DEFAULT_PROFILE
        with self._registry.editing(self._promoted_model()) as history:
            lineup = Lineup(self._registry, history)
            lineup.step_back(profile)
        return self._recorded("rollback", lineup, profile)

    def _recorded(self, action: Action, lineup: Lineup, profile: str) -> Json:
        release = lineup.serving(profile)
        Change(action=action, by=_user(), profile=profile, release=release).record(self._registry.home)
        return {"active": release, "profile": profile, "offline": True}

    def _promoted_model(self) -> ModelIdentity:
        models = [history.model for history in self._registry.histories() if history.promoted or history.profiles]
        models = [model for model in models if self._model_name in (None, model.name)]
        if not models:
            raise ReleaseError("No release was promoted in this home, so `base` is active already")
        if len(models) > 1:
            names = ", ".join(model.name for model in models)
            raise ReleaseError(f"This home has active releases for {names}: pick one with --model, or use --url")
        return models[0]


def _user() -> str:
    try:
        return f"user {getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"user {os.getuid()}"
