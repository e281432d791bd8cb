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
        ("127.0.0.1", {"x-forwarded-for": "127.0.0.1"}, 403),
    ],
)
async def test_without_keys_only_a_local_caller_is_an_admin(bound_to, headers, expected):
    assert await status("/v1/releases", bound_to, headers) == expected
    assert await status("/v1/models", bound_to, headers) == 200


@pytest.mark.parametrize("bound_to", ["127.0.0.1", "0.0.0.0"])
@pytest.mark.parametrize(
    ("origin", "host", "site", "expected"),
    [
        pytest.param(None, "server:8000", None, 200, id="a program"),
        pytest.param(None, "localhost:8000", "none", 200, id="the address bar"),
        pytest.param("http://localhost:8000", "localhost:8000", "same-origin", 200, id="our page"),
        pytest.param("http://10.0.0.5:8000", "10.0.0.5:8000", None, 200, id="our page at an address"),
        pytest.param("http://[::1]:8000", "[::1]:8000", None, 200, id="our page at an IPv6 address"),
        pytest.param("https://ai.example", "127.0.0.1:8000", "same-origin", 200, id="our page behind a proxy"),
        pytest.param("http://ai.localhost", "127.0.0.1:8000", "same-origin", 200, id="behind a local proxy"),
        pytest.param("https://other.example", "localhost:8000", "cross-site", 403, id="another site"),
        pytest.param("https://other.example", "localhost:8000", None, 403, id="an old browser"),
        pytest.param("http://localhost:3000", "localhost:8000", "same-site", 403, id="another port"),
        pytest.param("http://10.0.0.6:8000", "10.0.0.5:8000", None, 403, id="another address"),
        pytest.param("http://rebound.example:8000", "rebound.example:8000", None, 403, id="DNS rebinding"),
        pytest.param("null", "localhost:8000", None, 403, id="a sandboxed frame"),
        pytest.param("", "", None, 403, id="an empty origin"),
        pytest.param("http://[broken", "[broken", None, 403, id="a broken origin"),
        pytest.param(None, "localhost:8000", "cross-site", 403, id="an image on another site"),
    ],
)
async def test_without_keys_no_page_of_another_origin_may_call(bound_to, origin, host, site, expected):
    sent = {"origin": origin, "host": host, "sec-fetch-site": site}
    headers = {name: value for name, value in sent.items() if value is not None}
    assert await status("/v1/models", bound_to, headers) == expected
    assert await status("/playground", bound_to, headers) == 200
    assert await status("/v1/models", bound_to, headers | {"x-api-key": "k"}, api_keys="k") == 200


@pytest.mark.parametrize(("listed", "expected"), [("https://app.example", 200), ("*", 200), ("https://app", 403)])
async def test_without_keys_a_listed_origin_may_call_as_an_application(listed, expected):
    headers = {"origin": "https://app.example", "sec-fetch-site": "cross-site"}
    assert await status("/v1/models", headers=headers, cors_origins=listed) == expected
    assert await status("/v1/releases", headers=headers, cors_origins=listed) == 403


@pytest.mark.parametrize("role", ["api_keys", "reviewer_keys", "admin_keys"])
async def test_one_key_of_any_role_closes_every_guarded_route(role):
    app = create_app(SimpleNamespace(settings=Settings(), engine=None))
    paths = {re.sub(r"{.*?}", "x", route.path) for route in app.routes}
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
