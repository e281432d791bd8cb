"""Refuse what would otherwise fill or hold the server: huge bodies, too many requests, and clients that stall."""

import asyncio
import logging
import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowsvc.common import telemetry
from knowsvc.entrypoints.api.http import error_response, route_path
from knowsvc.entrypoints.api.processes import Processes
from knowsvc.errors import RequestError, UnavailableError
from knowsvc.settings import Settings

logger = logging.getLogger(__name__)

# These routes never reach the model. An operator must be able to roll back, and a reviewer to work, under any load.
_UNCOUNTED = ("/v1/reviews", "/v1/feedback", "/v1/releases", "/ping")
# A trainer's requests wait for places of their own, and must not cost an application a 429.
_TRAINING = "/internal/members"
# The bodies that are still arriving may together hold as much memory as this many of the largest.
_ARRIVING_BODIES = 32
# A body of up to this size is read even when the others have taken all of that memory.
_SMALL_BYTES = 2**16
# In seconds, between two looks at how long a reply has been left unread.
_LEAST_PAUSE = 0.05


class Limits:
    """Middleware that limits a body's size, the number of requests in flight, and how long a client may stall one."""

    def __init__(self, app: ASGIApp, settings: Settings, processes: Processes) -> None:
        self._app = app
        self._processes = processes
        self._max_bytes = int(settings.max_body_mib * 2**20)
        self._max_in_flight = settings.max_in_flight
        self._body_seconds = settings.client_timeout_seconds
        # A stream holds the weights, so it must be ended before a swap gives up waiting for it.
        self._unread_seconds = min(settings.client_timeout_seconds, settings.drain_seconds / 2)
        self._in_flight = 0
        self._arriving_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        counted = not route_path(scope).startswith((*_UNCOUNTED, _TRAINING))
        try:
            # A request takes its place only once its body is whole. A full server need not read the body at all.
            self._check_place(scope, counted)
            body = await self._read(scope, receive)
            self._check_place(scope, counted)
        except ClientDisconnect:
            return None
        except RequestError as error:
            return await error_response(error)(scope, receive, send)
        self._count(counted)
        try:
            return await self._serve(scope, replaying(body, receive), send)
        finally:
            self._count(-counted)

    def _count(self, change: int) -> None:
        self._in_flight += change
        self._processes.publish_in_flight(self._in_flight)

    def _check_place(self, scope: Scope, counted: bool) -> None:
        in_flight = self._in_flight + self._processes.in_flight_elsewhere()
        if counted and in_flight - scope["app"].state.knowsvc.reviews.waiting_requests >= self._max_in_flight:
            message = f"The server has {in_flight} requests in flight, which is its limit. Try again shortly"
            raise _over("in_flight", message, "too_many_requests", 429)

    async def _read(self, scope: Scope, receive: Receive) -> bytes:
        """Read the body before the app does, since a chunked one does not say how long it is."""
        declared, body, more = Headers(scope=scope).get("content-length", ""), bytearray(), True
        self._check_size(int(declared) if declared.isdecimal() else 0)
        try:
            async with asyncio.timeout(self._body_seconds):
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    part, more = message.get("body", b""), message.get("more_body", False)
                    body += part
                    self._arriving_bytes += len(part)
                    self._check_size(len(body))
                    if more and len(body) > _SMALL_BYTES and self._arriving_bytes > _ARRIVING_BODIES * self._max_bytes:
                        cause = "The server is reading too many large bodies. Try again shortly"
                        raise _over("in_flight", cause, "too_many_requests", 429)
        except TimeoutError:
            cause = f"Only {len(body)} bytes of the body arrived within the limit of {self._body_seconds:g} s"
            raise _over("slow_client", cause, "body_timeout", 408) from None
        finally:
            self._arriving_bytes -= len(body)
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise _over("body", f"The body is over the limit of {self._max_bytes} bytes", "body_too_large", 413)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A write waits only while every buffer on the way to the client is full. All of a reply's waits add up."""
        loop, waited = asyncio.get_running_loop(), 0.0
        has_begun, writing_since = False, None
        timer: asyncio.TimerHandle

        def check() -> None:
            """One timer serves the whole reply. One for each write would cost as much as the rest of a chunk's way."""
            nonlocal timer
            spent = waited if writing_since is None else waited + time.monotonic() - writing_since
            if spent < self._unread_seconds:
                timer = loop.call_later(max(self._unread_seconds - spent, _LEAST_PAUSE), check)
            elif not deadline.expired():
                deadline.reschedule(0)

        async def timed(message: Message) -> None:
            nonlocal waited, has_begun, writing_since
            has_begun, writing_since = True, (began := time.monotonic())
            try:
                await send(message)
            finally:
                waited, writing_since = waited + time.monotonic() - began, None

        timer = loop.call_later(self._unread_seconds, check)
        try:
            async with asyncio.timeout(None) as deadline:
                await self._app(scope, receive, timed)
        except asyncio.CancelledError:
            if not has_begun:  # uvicorn would send a plain 500.
                stopped = UnavailableError(
                    "The server stopped before it had an answer. Try again", code="server_stopping"
                )
                await error_response(stopped)(scope, receive, send)
            raise
        except TimeoutError:
            if not deadline.expired():
                raise
            telemetry.over_limit.labels("slow_client").inc()
            logger.warning("A reply was ended, since its client left it unread for %g s", self._unread_seconds)
        finally:
            timer.cancel()


def _over(limit: str, message: str, code: str, status: int) -> RequestError:
    telemetry.over_limit.labels(limit).inc()
    return RequestError(message, code=code, status=status)


def replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives the next app the body that a middleware has already read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
