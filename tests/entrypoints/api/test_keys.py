import re
from types import SimpleNamespace

import httpx
import pytest
from starlette.responses import Response

from knowsvc.entrypoints.api.app import create_app
from knowsvc.entrypoints.api.keys import KeyGuard
from knowsvc.settings import Settings


async def status(path, bound_to="127.0.0.1", headers=None, root_path="", **keys):
    transport = httpx.ASGITransport(KeyGuard(Response(), Settings(**keys), bound_to), root_path=root_path)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost:8000") as http:
        return (await http.get(path, headers=headers)).status_code


@pytest.mark.parametrize(
    ("bound_to", "headers", "expected"),
    [
        ("127.0.0.1", {}, 200),
        ("::1", {"host": "[::1]:8000"}, 200),
        ("127.0.0.1", {"origin": "http://localhost:8000"}, 200),
        ("0.0.0.0", {}, 403),
        (None, {}, 403),
        ("127.0.0.1", {"host": "rebound.example"}, 403),
        ("127.0.0.1", {"host": "[broken"}, 403),
        ("127.0.0.1", {"origin": "http://other.example"}, 403),
        ("127.0.0.1", {"origin": "null"}, 403),
        ("127.0.0.1", {"x-forwarded-for": "127.0.0.1"}, 403),
    ],
)
async def test_without_keys_only_a_local_caller_is_an_admin(bound_to, headers, expected):
    assert await status("/v1/releases", bound_to, headers) == expected
    assert await status("/v1/models", bound_to, headers) == 200


@pytest.mark.parametrize("role", ["api_keys", "reviewer_keys", "admin_keys"])
async def test_one_key_of_any_role_closes_every_guarded_route(role):
    paths = {re.sub(r"{.*?}", "x", route.path) for route in create_app(SimpleNamespace(settings=Settings())).routes}
    statuses = {path: await status(path, **{role: "secret"}) for path in paths}
    assert len(statuses) > 20
    assert {path for path in paths if statuses[path] != 401} == {
        "/health",
        "/ready",
        "/metrics",
        "/",
        "/playground",
        "/playground/",
        "/review",
        "/review/",
        "/review/x",
    }


async def test_only_the_exact_key_opens_a_guarded_route():
    assert await status("/v1/models", admin_keys="secret") == 401
    assert await status("/v1/models", headers={"authorization": "bearer secret"}, admin_keys="secret") == 200
    assert await status("/v1/models", headers={"authorization": b"Bearer s\xe9cret"}, admin_keys="secret") == 401
    assert await status("/healthy", admin_keys="secret") == 401


async def test_a_root_path_hides_no_route():
    app_key = {"authorization": "Bearer k"}
    assert await status("/api/v1/releases", headers=app_key, root_path="/api", api_keys="k") == 403
    assert await status("/api/v1/models", headers=app_key, root_path="/api", api_keys="k") == 200
