"""Who may call what. One middleware guards every route, vLLM's own too, and an unknown route needs an admin."""

import hmac
import re
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from knowsvc.common.addresses import is_loopback
from knowsvc.common.config import Config
from knowsvc.common.identity import digest
from knowsvc.common.profiles import Profile
from knowsvc.entrypoints.api.http import error_response, route_path
from knowsvc.entrypoints.api.origins import check_origin
from knowsvc.errors import RequestError
from knowsvc.protocol import Abstention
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
    Role.NOBODY: ("/health", "/ready", "/metrics", "/ping", "/review", "/playground"),
    Role.ADMIN: ("/v1/releases", "/v1/load_lora_adapter", "/v1/unload_lora_adapter"),
    Role.REVIEWER: ("/v1/reviews", "/v1/queue", "/v1/calibration", "/v1/labels"),
    Role.APP: ("/v1", "/tokenize", "/detokenize", "/invocations", "/version", "/docs", "/openapi.json"),
}
# An application may escalate an answer, and read one item.
_FOR_APPLICATIONS = re.compile(r"POST /v1/reviews|GET /v1/reviews/[^/]+")
_FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via")


def required_role(path: str, method: str = "GET") -> Role:
    if path == "/":
        return Role.NOBODY
    if _FOR_APPLICATIONS.fullmatch(f"{method} {path}"):
        return Role.APP
    covered = (role for role, roots in _RULES.items() for root in roots if f"{path}/".startswith(f"{root}/"))
    return next(covered, Role.ADMIN)


def caller_of(scope: Scope) -> Caller:
    caller: Caller = scope["knowsvc.caller"]
    retry = Headers(scope=scope).get("idempotency-key")
    return replace(caller, idempotency_key=retry) if retry else caller


def profile_of(scope: Scope, name: str | None = None) -> Profile:
    """The profile of that name, if the caller may use it. With no name, the caller's default."""
    return _config_of(scope).choose(name, caller_of(scope).profiles)


def profiles_of(scope: Scope) -> list[str]:
    """The profiles that the caller may use, its default first."""
    return _config_of(scope).usable(caller_of(scope).profiles)


def options_of(scope: Scope, abstention: object) -> Abstention:
    """A request's `abstention` over its profile's defaults."""
    return _config_of(scope).options(abstention, caller_of(scope).profiles)


def require(role: Role, scope: Scope, what: str, param: str | None = None) -> None:
    granted: Role = scope["knowsvc.role"]
    if granted >= role:
        return
    if granted is Role.NOBODY:
        message = "A valid API key is needed, as `Authorization: Bearer KEY`"
        raise RequestError(message, code="invalid_api_key", status=401)
    named = f', or a named key with role = "{role.name.lower()}"' if _config_of(scope).keys else ""
    message = f"{what} needs a key from KNOWSVC_{role.name}_KEYS{named}"
    raise RequestError(message, param=param, code="insufficient_role", status=403)


def require_verdict_free(scope: Scope) -> None:
    """Refuse a named key whose profile withholds answers, since this route would deliver them unjudged."""
    if caller_of(scope).name is not None and (profile := profile_of(scope)).withholds:
        raise RequestError(
            f"{route_path(scope)} gives no verdict here, and this key's profile {profile.name!r} has the mode "
            f"{profile.mode!r}, which withholds unsure answers: use /v1/chat/completions",
            code="verdict_required",
            status=403,
        )


class KeyGuard:
    """Middleware that finds the caller's role from its key, and refuses the routes above that role."""

    def __init__(
        self, app: ASGIApp, settings: Settings, bound_to: str | None, more_origins: Sequence[str] = ()
    ) -> None:
        self._app = app
        self._origins = {*settings.cors_origins, *more_origins}
        self._on_loopback = is_loopback(bound_to)
        self._config = Config.load(settings)
        self._keys = _identities(settings, self._config)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            scope["knowsvc.role"], scope["knowsvc.caller"] = self._identify(headers)
            scope["knowsvc.config"] = self._config
            role = required_role(route_path(scope), scope.get("method", ""))
            try:
                if not self._keys and role is not Role.NOBODY:
                    check_origin(headers, self._origins)
                require(role, scope, "This route")
            except RequestError as error:
                return await error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _identify(self, headers: Headers) -> tuple[Role, Caller]:
        if not self._keys:
            return _identity(Role.ADMIN if self._on_loopback and _is_local(headers) else Role.APP, Caller())
        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = (token if scheme.lower() == "bearer" else headers.get("x-api-key", "")).encode("latin-1").strip()
        matches = [identity for secret, identity in self._keys.items() if hmac.compare_digest(secret, offered)]
        return matches[0] if matches else (Role.NOBODY, Caller())


def _identities(settings: Settings, config: Config) -> dict[bytes, tuple[Role, Caller]]:
    """Each secret's role and caller. A secret that is listed twice has its highest role, or else its named key's."""
    found: dict[bytes, tuple[Role, Caller]] = {}
    roles = {Role.APP: settings.api_keys, Role.REVIEWER: settings.reviewer_keys, Role.ADMIN: settings.admin_keys}
    for role, secrets in roles.items():
        found |= {_bytes(secret): _identity(role, Caller(_owner(secret))) for secret in secrets}
    for key in config.keys:
        former = tuple(map(_owner, key.secrets))
        caller = Caller(digest(f"key {key.name}"), name=key.name, profiles=key.profiles, former_owners=former)
        found |= {_bytes(secret): _identity(Role[key.role.upper()], caller) for secret in key.secrets}
    return found


def _identity(role: Role, caller: Caller) -> tuple[Role, Caller]:
    return role, replace(caller, sees_all=role >= Role.REVIEWER, is_admin=role is Role.ADMIN)


def _bytes(secret: SecretStr) -> bytes:
    return secret.get_secret_value().encode()


def _owner(secret: SecretStr) -> str:
    return digest(f"owner {_bytes(secret).hex()}")


def _config_of(scope: Scope) -> Config:
    config: Config = scope["knowsvc.config"]
    return config


def _is_local(headers: Headers) -> bool:
    """Whether a request came from this machine, and neither through a proxy nor from another site's page."""
    host = headers.get("host", "")
    try:
        same_origin = "origin" not in headers or urlsplit(headers["origin"]).netloc == host
        direct = not any(name in headers for name in _FORWARDING_HEADERS)
        return direct and same_origin and is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False
