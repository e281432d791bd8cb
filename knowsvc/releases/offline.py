"""The release routes' work, done on a home with no server running and no model loaded."""

from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import ReleaseError
from knowsvc.protocol import Json
from knowsvc.releases import listing
from knowsvc.releases.format import BASE
from knowsvc.releases.registry import Registry


class Offline:
    """A stand-in for a server's client, for the commands that act on releases."""

    def __init__(self, registry: Registry, model_name: str | None) -> None:
        self._registry = registry
        self._model_name = model_name

    async def releases(self) -> Json:
        histories = [h for h in self._registry.histories() if self._model_name in (None, h.model.name)]
        active = {history.active for history in histories} or {BASE}
        data = [
            {**release, "active": release["id"] in active}
            for release in listing.summaries(self._registry, None)
            if release["id"] == BASE or self._model_name in (None, release["model"]["name"])
        ]
        return {"active": None, "data": data}

    async def release(self, release_id: str) -> Json:
        return listing.details(self._registry, release_id, None)

    async def promote(self, release_id: str) -> Json:
        model = self._promoted_model() if release_id == BASE else self._registry.manifest(release_id).model
        if self._model_name not in (None, model.name):
            raise ReleaseError(f"Release {release_id} is refused: it was made for {model.name}, not {self._model_name}")
        if release_id != BASE:
            self._registry.open_beside(release_id, self._registry.history(model).active)
        with self._registry.editing(model) as history:
            history.promote(release_id)
        return {"active": history.active, "offline": True}

    async def rollback(self) -> Json:
        with self._registry.editing(self._promoted_model()) as history:
            history.step_back()
        return {"active": history.active, "offline": True}

    def _promoted_model(self) -> ModelIdentity:
        models = [history.model for history in self._registry.histories() if history.promoted]
        models = [model for model in models if self._model_name in (None, model.name)]
        if not models:
            raise ReleaseError("No release was promoted in this home, so `base` is active already")
        if len(models) > 1:
            names = ", ".join(model.name for model in models)
            raise ReleaseError(f"This home has active releases for {names}: pick one with --model, or use --url")
        return models[0]
