"""Give each request an id, which its response and its lines in the JSON log both have."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowsvc.common import logs

# OpenAI's clients read the first, and Anthropic's the second.
REQUEST_ID_HEADERS = ("x-request-id", "request-id")
_PLAIN_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


class RequestIds:
    """Middleware that keeps the id of a caller or a proxy, and otherwise makes one."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request_id = Headers(scope=scope).get("x-request-id", "")
        if not _PLAIN_ID.fullmatch(request_id):
            request_id = f"req_{secrets.token_hex(16)}"
        logs.request_id.set(request_id)

        async def naming(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(dict.fromkeys(REQUEST_ID_HEADERS, request_id))
            await send(message)

        return await self._app(scope, receive, naming)
