"""Refuse at once what would otherwise fill the server's memory: huge bodies, and too many requests for the model."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowsvc.common import telemetry
from knowsvc.entrypoints.api.http import error_response, route_path
from knowsvc.errors import RequestError
from knowsvc.settings import Settings

# These routes never reach the model. An operator must be able to roll back, and a reviewer to work, under any load.
_UNCOUNTED = ("/v1/reviews", "/v1/feedback", "/v1/releases", "/ping")
# A trainer's requests wait for places of their own, and must not cost an application a 429.
_TRAINING = "/internal/members"


class Limits:
    """Middleware that limits a body's size and the number of requests in flight."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._max_bytes = int(settings.max_body_mib * 2**20)
        self._max_in_flight = settings.max_in_flight
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        counted = not route_path(scope).startswith((*_UNCOUNTED, _TRAINING))
        if counted and self._in_flight >= self._max_in_flight:
            telemetry.over_limit.labels("in_flight").inc()
            message = f"The server has {self._in_flight} requests in flight, which is its limit. Try again shortly"
            return await error_response(RequestError(message, code="too_many_requests", status=429))(
                scope, receive, send
            )
        self._in_flight += counted
        try:
            await self._serve(scope, receive, send)
        finally:
            self._in_flight -= counted
        return None

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Read the body before the app does, since a chunked one does not say how long it is."""
        declared, parts = Headers(scope=scope).get("content-length", ""), []
        size, more = 0, not (declared.isdecimal() and int(declared) > self._max_bytes)
        fits = more
        while more and fits:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            more, fits = message.get("more_body", False), size <= self._max_bytes
        if not fits:
            telemetry.over_limit.labels("body").inc()
            error = RequestError(
                f"The body is over the limit of {self._max_bytes} bytes", code="body_too_large", status=413
            )
            return await error_response(error)(scope, receive, send)
        return await self._app(scope, replaying(b"".join(parts), receive), send)


def replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives the next app the body that a middleware has already read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
