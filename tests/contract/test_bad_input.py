"""Every bad request gets a 4xx in OpenAI's shape that names its cause."""

import pytest

from tests.support.chat import request, user, verdict

BAD_FIELDS = [
    ({"messages": []}, "messages"),
    ({"messages": None}, "messages"),
    ({"messages": "hello"}, "messages"),
    ({"messages": [{"role": "wizard", "content": "x"}]}, "role"),
    ({"messages": [{"role": "user"}]}, "content"),
    ({"messages": user([{"type": "text"}])}, "text"),
    ({"messages": user([7])}, "content"),
    ({"messages": user("word " * 600)}, "maximum context length"),
    ({"max_tokens": 10**30}, "max"),
    ({"max_tokens": 0}, "max_tokens"),
    ({"temperature": -1}, "temperature"),
    ({"top_p": 0}, "top_p"),
    ({"top_k": -7}, "top_k"),
    ({"n": 0}, "n"),
    ({"seed": 2**70}, "seed"),
    ({"stop": 5}, "stop"),
    ({"stop": [""]}, "stop"),
    ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
    ({"top_logprobs": 2}, "top_logprobs"),
    ({"response_format": "json"}, "response_format"),
    ({"priority": -5}, "priority"),
    ({"logprobs": True, "logprob_token_ids": [5]}, "logprob_token_ids"),
    ({"abstention": "yes"}, "abstention"),
    ({"abstention": {"min_confidance": 0.5}}, "abstention.min_confidance"),
    ({"abstention": {"max_risk": 1}}, "abstention.max_risk"),
]


def error_of(response, status):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("fields", "cause"), BAD_FIELDS, ids=lambda value: str(value)[:40])
def test_a_bad_field_is_named(server, fields, cause, stream):
    response = server.http("POST", "/v1/chat/completions", json=request(stream=stream) | fields)
    assert cause in error_of(response, 400)["message"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b'{"temperature": NaN}', b'"\\ud800"', b"[" * 9999])
def test_a_malformed_body_is_refused(server, body):
    assert "JSON" in error_of(server.http("POST", "/v1/chat/completions", content=body), 400)["message"]


def test_an_unknown_model_is_a_404(server):
    error = error_of(server.http("POST", "/v1/chat/completions", json=request(model="gpt-9")), 404)
    assert (error["code"], "gpt-9" in error["message"]) == ("model_not_found", True)


def test_early_abstention_does_not_hide_a_bad_request(server):
    body = request(stop=5, abstention={"mode": "abstain", "decide": "early", "min_confidence": 1})
    assert "stop" in error_of(server.http("POST", "/v1/chat/completions", json=body), 400)["message"]


def test_the_server_is_unharmed(server):
    assert verdict(server)["knows"] is True


@pytest.mark.parametrize(
    ("method", "path", "statuses"),
    [
        ("GET", "/health", [200, 200, 200, 200, 200]),
        ("GET", "/metrics", [200, 200, 200, 200, 200]),
        ("GET", "/v1/models", [401, 401, 200, 200, 200]),
        ("POST", "/v1/chat/completions", [401, 401, 400, 400, 400]),
        ("GET", "/v1/releases", [401, 401, 403, 403, 200]),
        ("POST", "/v1/releases/none/promote", [401, 401, 403, 403, 404]),
        ("POST", "/v1/replies/score", [401, 401, 400, 400, 400]),
        ("POST", "/collective_rpc", [401, 401, 403, 403, 404]),
    ],
)
def test_each_role_reaches_its_routes(server, method, path, statuses):
    keys = [None, "wrong", "app-key", "reviewer-key", "admin-key"]
    assert [server.http(method, path, key).status_code for key in keys] == statuses


def test_only_an_admin_picks_a_release(server):
    body = request(abstention={"release": "base"}, max_tokens=1)
    assert (
        error_of(server.http("POST", "/v1/chat/completions", "app-key", json=body), 403)["param"]
        == "abstention.release"
    )
    assert server.http("POST", "/v1/chat/completions", "admin-key", json=body).status_code == 200
