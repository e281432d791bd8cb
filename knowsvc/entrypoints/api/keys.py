"""Who may call what. One middleware guards every route, vLLM's own too, and an unknown route needs an admin."""

import hmac
import re
from enum import IntEnum
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from knowsvc.common.addresses import is_loopback
from knowsvc.common.identity import digest
from knowsvc.entrypoints.api.http import error_response, route_path
from knowsvc.errors import RequestError
from knowsvc.review.records import Caller
from knowsvc.settings import Settings


class Role(IntEnum):
    """What a key may do. Each role includes the ones before it."""

    NOBODY = 0
    APP = 1
    REVIEWER = 2
    ADMIN = 3


# A rule covers its path and all below it. The first that matches counts.
_RULES = {
    Role.NOBODY: ("/health", "/ready", "/metrics", "/ping", "/review"),
    Role.ADMIN: ("/v1/releases", "/v1/load_lora_adapter", "/v1/unload_lora_adapter"),
    Role.REVIEWER: ("/v1/reviews", "/v1/queue", "/v1/calibration", "/v1/labels"),
    Role.APP: ("/v1", "/tokenize", "/detokenize", "/invocations", "/version", "/docs", "/openapi.json"),
}
_ONE_REVIEW = re.compile(r"/v1/reviews/[^/]+")
_FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via")


def required_role(path: str, method: str = "GET") -> Role:
    if method == "GET" and _ONE_REVIEW.fullmatch(path):
        return Role.APP
    covered = (role for role, roots in _RULES.items() for root in roots if f"{path}/".startswith(f"{root}/"))
    return next(covered, Role.ADMIN)


def caller_of(scope: Scope) -> Caller:
    retry = Headers(scope=scope).get("idempotency-key") or None
    return Caller(scope["knowsvc.owner"], sees_all=scope["knowsvc.role"] >= Role.REVIEWER, idempotency_key=retry)


def require(role: Role, scope: Scope, what: str, param: str | None = None) -> None:
    granted: Role = scope["knowsvc.role"]
    if granted >= role:
        return
    if granted is Role.NOBODY:
        message = "A valid API key is needed, as `Authorization: Bearer KEY`"
        raise RequestError(message, code="invalid_api_key", status=401)
    message = f"{what} needs a key from KNOWSVC_{role.name}_KEYS"
    raise RequestError(message, param=param, code="insufficient_role", status=403)


class KeyGuard:
    """Middleware that finds the caller's role from its key, and refuses the routes above that role."""

    def __init__(self, app: ASGIApp, settings: Settings, bound_to: str | None) -> None:
        self._app = app
        self._on_loopback = is_loopback(bound_to)
        roles = {Role.APP: settings.api_keys, Role.REVIEWER: settings.reviewer_keys, Role.ADMIN: settings.admin_keys}
        self._keys = [(key.get_secret_value().encode(), role) for role, keys in roles.items() for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scope["knowsvc.role"], scope["knowsvc.owner"] = self._identify(Headers(scope=scope))
            try:
                require(required_role(route_path(scope), scope.get("method", "")), scope, "This route")
            except RequestError as error:
                return await error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _identify(self, headers: Headers) -> tuple[Role, str]:
        if not self._keys:
            return Role.ADMIN if self._on_loopback and _is_local(headers) else Role.APP, ""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        role = max((role for key, role in self._keys if hmac.compare_digest(key, offered)), default=Role.NOBODY)
        return role, digest(f"owner {offered.hex()}")


def _is_local(headers: Headers) -> bool:
    """Whether a request came from this machine, and neither through a proxy nor from another site's page."""
    host = headers.get("host", "")
    try:
        same_origin = "origin" not in headers or urlsplit(headers["origin"]).netloc == host
        direct = not any(name in headers for name in _FORWARDING_HEADERS)
        return direct and same_origin and is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False
