"""knowsvc inside `vllm serve`, loaded by `VLLM_PLUGINS=knowsvc`.

vLLM only logs a plugin that fails to import, and then serves without its keys. So this module imports
nothing of ours until a hook runs, where a failure stops the server.
"""

import logging
from argparse import Namespace
from typing import Any

from fastapi import FastAPI
from starlette.datastructures import State


class Plugin:
    """The endpoint plugin that adds knowsvc's routes and middleware to vLLM's app."""

    name = "knowsvc"
    # vLLM would serve a model that lacks a required task without the plugin, and so without its keys.
    required_tasks = None

    def attach_router(self, app: FastAPI) -> None:
        from knowsvc.common.access import check_access
        from knowsvc.engines.vllm.front_end import binding_of, stopping_the_start
        from knowsvc.entrypoints.api import stock_routes
        from knowsvc.entrypoints.api.forwarding import Forwarding
        from knowsvc.entrypoints.api.keys import KeyGuard
        from knowsvc.entrypoints.api.limits import Limits
        from knowsvc.entrypoints.api.mounting import allow_origins, mount
        from knowsvc.entrypoints.api.processes import Processes
        from knowsvc.entrypoints.api.request_ids import RequestIds
        from knowsvc.settings import Settings

        with stopping_the_start():
            self._settings = Settings.load()
            # `vllm serve` has checked this before the model loaded, but vLLM's server can be started in other ways.
            check_access(self._settings, binding_of(app.state.args))
        self._processes = Processes()
        mount(app, self._processes)
        app.include_router(stock_routes.router)
        app.add_middleware(stock_routes.StockRouteGuard)
        app.add_middleware(Forwarding, processes=self._processes, host=app)
        app.add_middleware(Limits, settings=self._settings, processes=self._processes)
        # Only our own setting opens a server with no key to every page.
        named_origins = [origin for origin in app.state.args.allowed_origins if origin != "*"]
        app.add_middleware(KeyGuard, settings=self._settings, bound_to=app.state.args.host, more_origins=named_origins)
        app.add_middleware(RequestIds)
        # vLLM adds its own CORS middleware outside ours. That one answers preflights, and ours exposes our headers.
        app.state.args.allowed_origins = [*app.state.args.allowed_origins, *self._settings.cors_origins]
        allow_origins(app, app.state.args.allowed_origins)

    async def init_state(self, engine_client: Any, state: State, args: Namespace) -> None:
        from knowsvc.common.access import announce_access
        from knowsvc.common.logs import log_as_json
        from knowsvc.core.service import Service
        from knowsvc.engines.vllm import meeting
        from knowsvc.engines.vllm.compat.processes import rank_and_count
        from knowsvc.engines.vllm.engine import VllmEngine
        from knowsvc.engines.vllm.front_end import binding_of, stopping_the_start
        from knowsvc.entrypoints.api.stock_routes import warn_of_unscored
        from knowsvc.errors import EngineError

        _log_as_vllm_does()
        if self._settings.log_format == "json":
            log_as_json(logging.getLogger("knowsvc"))
        with stopping_the_start():
            if engine_client is None or "generate" not in await engine_client.get_supported_tasks():
                raise EngineError("This server generates no text, so it can give no verdicts: serve a chat model")
            rank, count = rank_and_count(engine_client)
            await self._processes.begin(meeting.folder(count), rank, count)
            engine = await VllmEngine.connect(engine_client, state, self._settings)
            state.knowsvc = Service(engine, self._settings, self._processes.encoders)
            if not self._processes.is_first:
                await state.knowsvc.start_following()
                return
            await state.knowsvc.start()
        announce_access(self._settings, state.knowsvc.config, binding_of(args))
        warn_of_unscored(state.stock_routes, state.knowsvc.config)


def _log_as_vllm_does() -> None:
    ours, theirs = logging.getLogger("knowsvc"), logging.getLogger("vllm")
    if theirs.handlers and not ours.handlers:
        ours.handlers, ours.propagate = list(theirs.handlers), False
        ours.setLevel(theirs.getEffectiveLevel())
