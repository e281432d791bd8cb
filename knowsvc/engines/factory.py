"""Open the engine that the settings name. vLLM's is not here: vLLM hosts knowsvc, and the plugin makes that one."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing

from knowsvc.engines.base import Engine
from knowsvc.settings import Settings


@asynccontextmanager
async def open_engine(settings: Settings) -> AsyncIterator[Engine]:
    if settings.engine == "remote":
        from knowsvc.engines.remote.engine import RemoteEngine

        remote = await RemoteEngine.connect(settings)
        async with aclosing(remote.upstream):
            yield remote
    else:
        from knowsvc.engines.local.engine import LocalEngine

        with closing(LocalEngine(settings)) as local:
            yield local
