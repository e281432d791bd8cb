"""Starlette redirects a path with a slash at its end to an absolute address, which lacks the prefix of a proxy."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RelativeRedirects:
    """Middleware that makes that address relative."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")

        async def rewriting(message: Message) -> None:
            if message.get("status") == 307 and (target := urlsplit(MutableHeaders(scope=message)["location"])).netloc:
                up = "../" * (len(path) - len(path.rstrip("/")))
                query = f"?{target.query}" if target.query else ""
                MutableHeaders(scope=message)["location"] = up + target.path.rpartition("/")[2] + query
            await send(message)

        await self._app(scope, receive, rewriting if path.endswith("/") else send)
