"""The client with which a server asks its own model. It needs no key and no socket."""

from dataclasses import replace

from knowsvc.common.client import Client
from knowsvc.core import recording
from knowsvc.core.events import Request
from knowsvc.core.service import Service
from knowsvc.errors import ReleaseError, RequestError
from knowsvc.evaluation.unattended.pacing import Pace, Traffic
from knowsvc.protocol import Json
from knowsvc.releases.format import BASE
from knowsvc.releases.loaded import LoadedRelease

# A live request may have to wait for the step that reads these prompts.
_PACED_REQUESTS = 1
_MOST_REQUESTS = 16


def is_replaceable(release: LoadedRelease) -> bool:
    """Whether it has no calibration, or only one that a server made for itself by the word rules."""
    calibration = release.calibration
    is_outdated = calibration is not None and calibration.from_suite and calibration.needs_word_rules
    return release.model_key == BASE and (calibration is None or is_outdated)


class InProcessClient(Client):
    """What an `Asker` needs of a client. Its requests go to the base weights, and yield to live ones."""

    def __init__(self, service: Service, traffic: Traffic) -> None:
        self._service = service
        self._pace: Pace | None = None
        try:
            self.concurrency = min(service.engine.training_room().requests, _MOST_REQUESTS)
        except RequestError:
            self.concurrency = _PACED_REQUESTS
            self._pace = Pace(traffic, service.settings.training_share / 2)

    async def ready(self) -> Json:
        return {"model_key": self._service.releases.model.key}

    async def complete(self, request: Json) -> Json:
        """An asker that records completes a request only to learn who answers."""
        return {"model": self._service.engine.model.names[0], "system_fingerprint": self._service.releases.active.id}

    async def record(self, request: Json) -> Json:
        body = {name: value for name, value in request.items() if name != "response"}
        asked = replace(Request.parse(body, "flag"), logged_reply=request.get("response"))

        async def work() -> Json:
            async with self._service.releases.lease() as release:
                if not is_replaceable(release):
                    raise ReleaseError(f"Release {release.id} was promoted meanwhile")
                yielding = replace(release, training=self._pace is None)
                return (await recording.record(self._service.pipeline.preparer, asked, yielding)).to_wire()

        return await (self._pace.run(work) if self._pace else work())
