"""The plugin on a stand-in for vLLM's app, for settings that the real test server does not have."""

from argparse import Namespace

import httpx
import pytest
from fastapi import FastAPI

from knowsvc.core.service import Service
from knowsvc.entrypoints.api.stock_routes import warn_of_unscored
from knowsvc.entrypoints.api.vllm_plugin import Plugin
from knowsvc.settings import Settings
from tests.support.formats import MESSAGES, NEVER, RESPONSES, body_for
from tests.support.scripted import ScriptedEngine

STOCK = ["/v1/completions", "/invocations", "/v1/new", "/tokenize", "/v1/messages/count_tokens", RESPONSES]
CONFIG = """
[profiles.support]
mode = "review"
[keys.helpdesk]
role = "app"
secret_env = "HELPDESK_KEY"
profiles = ["support"]
"""


@pytest.fixture
def plugged(monkeypatch, tmp_path):
    def client(config="", host="127.0.0.1", allowed_origins=(), tool_server=None, **environment):
        (tmp_path / "config.toml").write_text(config)
        own = {"KNOWSVC_CONFIG": str(tmp_path / "config.toml"), "KNOWSVC_API_KEYS": "app-key", "HELPDESK_KEY": "desk"}
        for name, value in (own | environment).items():
            monkeypatch.setenv(name, value)
        app = FastAPI()
        app.state.args = Namespace(host=host, uds=None, api_key=None, allowed_origins=allowed_origins)
        app.state.tool_server = tool_server
        for path in STOCK:
            app.post(path)(lambda: {"stock": True})
        Plugin().attach_router(app)
        app.routes.reverse()  # vLLM lets a plugin's routes win.
        app.state.knowsvc = Service(ScriptedEngine(), Settings())
        warn_of_unscored(app.state.stock_routes, app.state.knowsvc.config)
        transport = httpx.ASGITransport(app)
        return httpx.AsyncClient(transport=transport, base_url="http://localhost", headers={"x-api-key": "app-key"})

    return client


async def test_in_mode_abstain_responses_are_judged_and_a_warning_names_the_routes_that_are_not(plugged, caplog):
    plugged()
    assert "no verdict" not in caplog.text
    http = plugged(KNOWSVC_MODE="abstain", KNOWSVC_MIN_CONFIDENCE="1")
    assert "whatever the mode: /invocations, /v1/completions, /v1/new. " in caplog.text
    assert (await http.post(RESPONSES, json=body_for(RESPONSES))).json()["knowledge"]["action"] == "abstained"
    assert (await http.post("/v1/completions", json={})).json() == {"stock": True}

    stored = body_for(RESPONSES, previous_response_id="resp_1")
    refused = await http.post(RESPONSES, json=stored)
    assert (refused.status_code, "withholds" in refused.json()["error"]["message"]) == (400, True)
    assert (await http.post(RESPONSES, json=stored | {"abstention": False})).json() == {"stock": True}
    assert (await http.post(RESPONSES, json=stored | {"abstention": False, "priority": -1})).status_code == 400


async def test_a_named_key_whose_profile_withholds_gets_no_unscored_answer(plugged, caplog):
    http, named = plugged(CONFIG), {"x-api-key": "desk"}
    assert "/v1/completions" in caplog.text
    stored = body_for(RESPONSES, previous_response_id="resp_1")
    for path, body, status in [
        ("/v1/completions", {}, 403),
        ("/invocations", {}, 403),
        ("/v1/new", {}, 403),
        (RESPONSES, stored, 400),
        (RESPONSES, stored | {"abstention": False}, 403),
        ("/tokenize", {}, 200),
        ("/v1/messages/count_tokens", body_for(MESSAGES, abstention=True, mcp_servers=[{}]), 200),
    ]:
        assert (await http.post(path, json=body, headers=named)).status_code == status, path
        assert (await http.post(path, json=body)).json() == {"stock": True}


@pytest.mark.parametrize(
    ("stores", "fields", "outcome"),
    [
        ("0", {"store": True}, "knowledge"),
        ("1", {}, "stock"),
        ("1", {"store": True}, "stock"),
        ("1", {"store": False}, "knowledge"),
        ("1", {"abstention": NEVER}, "knowledge"),
        ("1", {"abstention": NEVER, "store": True}, "error"),
    ],
)
async def test_a_response_that_vllm_would_store_stays_vllms(plugged, stores, fields, outcome):
    http = plugged(VLLM_ENABLE_RESPONSES_API_STORE=stores)
    assert outcome in (await http.post(RESPONSES, json=body_for(RESPONSES, **fields))).json()


async def test_a_search_that_vllm_can_run_stays_vllms(plugged):
    body = body_for(RESPONSES, tools=[{"type": "web_search_preview"}])
    assert "knowledge" in (await plugged().post(RESPONSES, json=body)).json()
    assert "stock" in (await plugged(tool_server=object()).post(RESPONSES, json=body)).json()


def test_vllms_app_is_not_built_on_every_address_with_no_key(plugged):
    with pytest.raises(SystemExit, match=r"knowsvc: No key is set.* on every address"):
        plugged(host=None, KNOWSVC_API_KEYS="")


@pytest.mark.parametrize(("allowed", "status"), [([], 403), (["*"], 403), (["https://app.example"], 200)])
async def test_with_no_key_only_an_origin_that_vllms_flag_names_may_call_vllms_routes(plugged, allowed, status):
    http = plugged(allowed_origins=allowed, KNOWSVC_API_KEYS="")
    response = await http.post("/v1/completions", content="{}", headers={"origin": "https://app.example"})
    assert response.status_code == status
