"""knowsvc inside `vllm serve`, loaded by `VLLM_PLUGINS=knowsvc`.

vLLM only logs a plugin that fails to import, and then serves without its keys. So this module imports
nothing of ours until a hook runs, where a failure stops the server.
"""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import FastAPI
from starlette.datastructures import State


class Plugin:
    """The endpoint plugin that adds knowsvc's routes and middleware to vLLM's app."""

    name = "knowsvc"
    required_tasks = ("generate",)

    def attach_router(self, app: FastAPI) -> None:
        from knowsvc.common.config import Config
        from knowsvc.entrypoints.api import stock_routes
        from knowsvc.entrypoints.api.keys import KeyGuard
        from knowsvc.entrypoints.api.limits import Limits
        from knowsvc.entrypoints.api.mounting import allow_origins, mount
        from knowsvc.settings import Settings

        with _one_line_errors():
            self._settings = Settings.load()
            Config.load(self._settings)
        mount(app)
        app.include_router(stock_routes.router)
        app.add_middleware(stock_routes.StockRouteGuard)
        app.add_middleware(Limits, settings=self._settings)
        app.add_middleware(KeyGuard, settings=self._settings, bound_to=app.state.args.host)
        # vLLM adds its own CORS middleware outside ours. That one answers preflights, and ours exposes our headers.
        app.state.args.allowed_origins = [*app.state.args.allowed_origins, *self._settings.cors_origins]
        allow_origins(app, app.state.args.allowed_origins)

    async def init_state(self, engine_client: Any, state: State, args: Namespace) -> None:
        from knowsvc.common.logs import log_as_json
        from knowsvc.core.service import Service
        from knowsvc.engines.vllm.engine import VllmEngine
        from knowsvc.entrypoints.api.stock_routes import warn_of_unscored
        from knowsvc.errors import EngineError

        _log_as_vllm_does()
        if self._settings.log_format == "json":
            log_as_json(logging.getLogger("knowsvc"))
        with _one_line_errors():
            if (args.api_server_count or 1) > 1:
                raise EngineError("Each API process would keep its own active release: set --api-server-count 1")
            engine = await VllmEngine.connect(engine_client, state, self._settings)
            state.knowsvc = Service(engine, self._settings)
            await state.knowsvc.start()
        warn_of_unscored(state.stock_routes, state.knowsvc.config)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    from knowsvc.errors import KnowsvcError

    try:
        yield
    except KnowsvcError as error:
        raise SystemExit(f"knowsvc: {error}") from None


def _log_as_vllm_does() -> None:
    ours, theirs = logging.getLogger("knowsvc"), logging.getLogger("vllm")
    if theirs.handlers and not ours.handlers:
        ours.handlers, ours.propagate = list(theirs.handlers), False
        ours.setLevel(theirs.getEffectiveLevel())
