"""Keys on every route, bounded metrics and limits, on each real engine."""

import re

import httpx
import pytest

from tests.support.chat import request, user, verdict

ROLES = (None, "app-key", "reviewer-key", "admin-key")
OPEN = {"/", "/health", "/ready", "/metrics", "/ping"}


def least_role(method, path):
    if path in OPEN or path.split("/")[1] in ("review", "playground"):
        return 0
    if re.match(r"/v1/(releases|(un)?load_lora)", path):
        return 3
    if re.match(r"/v1/(reviews|queue|labels|calibration)", path):
        return 1 if (method, path) in (("GET", "/v1/reviews/{review_id}"), ("POST", "/v1/reviews")) else 2
    return 1 if re.match(r"/(v1/|tokenize|detokenize|invocations|version|docs|openapi)", path) else 3


def test_every_route_needs_its_role(server):
    paths = server.http("GET", "/openapi.json").json()["paths"]
    routes = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    # vLLM also lists those that its schema leaves out.
    routes |= {
        (method, path) for path, method in re.findall(r"Route: (\S+), Methods: .*?(GET|POST)", server.log.read_text())
    }
    assert len(routes) > (35 if server.engine == "vllm" else 20)
    for method, path in sorted(routes):
        # With a bad body nothing is done, but for these two, which take none.
        allowed = () if path.endswith(("/rollback", "/claim")) else ROLES[least_role(method, path) :]
        for key in (*ROLES[: least_role(method, path)], *allowed):
            response = server.http(method, re.sub(r"{.*?}", "x", path), key, content="[")
            # vLLM has refusals of its own.
            ours = response.status_code in (401, 403) and bool(
                re.search("invalid_api_key|insufficient_role", response.text)
            )
            assert ours == (key not in allowed), (method, path, key, response.text[:200])


def test_junk_names_and_paths_add_no_series(server):
    def series():
        """But for the live figures, which appear on a timer once other tests have left labels."""
        lines = server.http("GET", "/metrics").text.splitlines()
        return {line.rpartition(" ")[0] for line in lines if not line.startswith(("#", "knowsvc_live_"))}

    with httpx.Client(base_url=server.url, headers={"authorization": "Bearer admin-key"}) as http:

        def junk(numbers):
            for number in numbers:
                assert http.post("/v1/chat/completions", json=request(model=f"junk-{number}")).status_code == 404
                assert http.get(f"/v1/{'releases/' * (number % 2)}junk-{number}").status_code == 404

        junk(range(2))
        before = series()
        junk(range(500 if server.engine == "local" else 100))
    assert any(name.startswith("knowsvc_") for name in before)
    assert series() - before == set()


def test_both_passes_and_the_confidence_are_measured(server):
    names = (
        'knowsvc_pass_seconds_count{pass="direct"}',
        'knowsvc_pass_seconds_count{pass="meta"}',
        "knowsvc_confidence_count",
    )
    before = [server.metric(name) for name in names]
    verdict(server)
    verdict(server, abstention={"synthetic": True})
    assert [server.metric(name) for name in names] == [count + 1 for count in before]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"content": b" " * (16 * 2**20 + 1)}, 413, "over the limit"),
        ({"content": [b" " * 2**20] * 17}, 413, "over the limit"),
        ({"content": b"[" * 100_000}, 400, "recursion"),
        ({"json": request(user("Hi") * 10_001)}, 400, "messages"),
        ({"json": request(n=129)}, 400, "n"),
    ],
    ids=["body", "chunked body", "nesting", "messages", "n"],
)
def test_past_a_limit_the_cause_is_named(server, body, status, cause):
    response = server.http("POST", "/v1/chat/completions", **body)
    assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True)
