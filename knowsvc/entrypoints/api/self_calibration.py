"""Let a server whose model has no calibration fit one, while its app runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from starlette.types import ASGIApp, Receive, Scope, Send

from knowsvc.common.background import repeating
from knowsvc.core.service import Service
from knowsvc.engines.remote.engine import RemoteEngine
from knowsvc.evaluation.unattended.client import is_replaceable
from knowsvc.evaluation.unattended.pacing import Traffic

_SECONDS = 5


class CountTraffic:
    """Middleware that tells `traffic` of each request that may reach the model, on vLLM's own routes too."""

    def __init__(self, app: ASGIApp, traffic: Traffic) -> None:
        self._app, self._traffic = app, traffic

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._traffic.request() if scope.get("method") == "POST" else nullcontext():
            await self._app(scope, receive, send)


@asynccontextmanager
async def self_calibrating(service: Service, traffic: Traffic) -> AsyncIterator[None]:
    """A remote engine's answers may cost money, so there it must be asked for."""
    wanted = service.settings.auto_calibrate
    wanted = not isinstance(service.engine, RemoteEngine) if wanted is None else wanted
    if not (wanted and is_replaceable(service.releases.active)):
        yield
        return
    from knowsvc.evaluation.unattended.job import SelfCalibration

    job = SelfCalibration(service, traffic)
    job.prepare()
    async with repeating({"Calibrating on the suite": (job.step, _SECONDS)}):
        yield
