"""Join each request to its caller's trace, and give it a span where the operator has asked for those."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowsvc.common import tracing
from knowsvc.errors import KnowsvcError

if TYPE_CHECKING:
    from knowsvc.common.otlp import Exporter

logger = logging.getLogger(__name__)


@asynccontextmanager
async def exporting(app: FastAPI) -> AsyncIterator[None]:
    exporter = app.state.span_exporter = _open_exporter() if tracing.is_exported("traces") else None
    try:
        yield
    finally:
        if exporter:
            await asyncio.to_thread(exporter.close)


def _open_exporter() -> "Exporter | None":
    """A platform may set these variables for every pod, so a server that cannot follow them serves all the same."""
    try:
        from knowsvc.common.otlp import Exporter

        exporter = Exporter()
    except ImportError:
        logger.warning("Tracing is off, though OTEL_ variables ask for it: install knowsvc with its extra `otel`")
    except KnowsvcError as error:
        logger.warning("Tracing is off: %s", error)
    else:
        logger.info("Spans are sent over OTLP, with no text of any request or answer")
        return exporter
    return None


class Traces:
    """Middleware that makes a span current. Only a POST gets one of its own, so probes and polls fill no backend."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        span = tracing.callers_span(Headers(scope=scope))
        exporter = scope["app"].state.span_exporter
        if exporter and scope["method"] == "POST":
            return await self._with_span(exporter.start_request("POST", span), scope, receive, send)
        with tracing.within(span):
            return await self._app(scope, receive, send)

    async def _with_span(self, span: tracing.Span, scope: Scope, receive: Receive, send: Send) -> None:
        async def noting_status(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", None)
                span.describe({"http.route": route, "http.response.status_code": message["status"]})
                if message["status"] >= 500:
                    span.fail(str(message["status"]))
            await send(message)

        span.describe({"http.request.method": "POST"})
        try:
            with tracing.within(span):
                await self._app(scope, receive, noting_status)
        finally:
            span.end()
