"""What a server's start refuses and says, and what its log leaves out."""

import json
import logging

import pytest

from knowsvc.core.service import Service
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import request
from tests.support.scripted import ScriptedEngine
from tests.support.webhooks import receiving

# The model is missing, so a start that is not refused ends before it listens.
OPEN_TO_ALL = ("serve", "./no/such/model", "--engine", "local", "--host", "0.0.0.0")
NAMED_KEY = '[keys.desk]\nrole = "app"\nsecret_env = ["KNOWSVC_DESK", "KNOWSVC_DESK_NEXT"]\n'


@pytest.fixture
def set_up(monkeypatch, tmp_path):
    def set_variables(config=None, **variables):
        if config is not None:
            (tmp_path / "keys.toml").write_text(config)
            monkeypatch.setenv("KNOWSVC_CONFIG", str(tmp_path / "keys.toml"))
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


async def started(caplog):
    caplog.set_level(logging.INFO, "knowsvc")
    service = Service(ScriptedEngine(), Settings.load())
    await service.start()
    return service


def search_history(server):
    server.http("GET", "/v1/reviews", params={"q": "warfarin", "user": "ana.souza"})
    servers.wait_until(lambda: "GET /v1/reviews" in server.log.read_text())
    log = server.log.read_text()
    assert "warfarin" not in log and "ana.souza" not in log
    return log


@pytest.mark.parametrize(
    ("variables", "slip"),
    [
        ({}, "KNOWSVC_ALLOW_NO_KEYS=true"),
        ({"KNOWSVC_API_KEY": "s3cret"}, "a server reads KNOWSVC_API_KEYS"),
        ({"KNOWSVC_API_KEYS": ""}, "KNOWSVC_API_KEYS is set, but empty"),
        ({"KNOWSVC_ADMIN_KEYS": " ,\n"}, "KNOWSVC_ADMIN_KEYS is set, but empty"),
        ({"KNOWSVC_ADMIN_KEY": "s3cret"}, "the nearest is KNOWSVC_ADMIN_KEYS"),
        ({"config": ""}, "keys.toml has no named key"),
        ({"KNOWSVC_ALLOW_NO_KEYS": "false"}, "No key is set"),
    ],
)
def test_beyond_loopback_no_key_stops_the_start_before_the_model_loads(knowsvc, set_up, variables, slip):
    set_up(**variables)
    error = knowsvc(*OPEN_TO_ALL, fails=True)
    assert slip in error
    assert "s3cret" not in error and "Loading" not in error


def test_the_remote_engine_needs_a_key_too(knowsvc):
    upstream = f"127.0.0.1:{servers.free_port()}"
    assert "No key is set" in knowsvc("serve", "--upstream", upstream, "--host", "::", fails=True)


@pytest.mark.parametrize(
    "variables",
    [{"KNOWSVC_ALLOW_NO_KEYS": "true"}, {"KNOWSVC_REVIEWER_KEYS": "k"}, {"config": NAMED_KEY, "KNOWSVC_DESK": "k"}],
)
def test_any_key_or_the_setting_lets_the_start_go_on(knowsvc, set_up, variables):
    set_up(**variables)
    assert "it is not a folder" in knowsvc(*OPEN_TO_ALL, fails=True)


def test_a_named_key_that_nobody_could_send_stops_the_start(knowsvc, set_up):
    set_up(NAMED_KEY, KNOWSVC_DESK="s3cret\nsecond")
    error = knowsvc(*OPEN_TO_ALL, fails=True)
    assert "The secret of the key 'desk': it has a line break" in error and "s3cret" not in error


def test_each_engine_says_who_may_call_and_what_it_stores_and_logs_no_query(tiny_server):
    log = search_history(tiny_server)
    assert "Only callers with a key may call. Keys: 2 app, 1 reviewer, 1 admin" in log
    assert "No text is stored, unless a request asks for review" in log


def test_json_logs_do_the_same(open_server):
    log = search_history(open_server)
    # vLLM puts its process's name before each line.
    lines = [line[line.index("{") :] for line in log.splitlines() if '{"time"' in line]
    messages = "\n".join(json.loads(line)["message"] for line in lines)
    assert "No key is set, so any program on this machine may call. KNOWSVC_API_KEY is only what commands" in messages
    assert "Text is stored: in the profile default, 2% of answers, for audits. No other" in messages
    assert "s3cret" not in log


async def test_by_default_no_answer_is_audited(caplog):
    service = await started(caplog)
    assert service.config.profiles["default"].audit_rate == 0
    assert "No text is stored" in caplog.text


async def test_the_start_names_each_profile_that_stores_text(caplog, set_up):
    set_up('[profiles.blog]\n[profiles.shop]\naudit_rate = 0.07\nmode = "review"\n[profiles.desk]\nmode = "review"')
    await started(caplog)
    assert (
        "Text is stored: in the profile shop, 7% of answers, for audits, and unsure answers, for review; "
        "in the profile desk, unsure answers, for review. No other text is, unless a request asks for review"
    ) in caplog.messages


async def test_the_start_names_each_variable_that_nothing_reads(caplog, set_up):
    links = ("SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT_8000_TCP_ADDR", "DB_SERVICE_HOST", "DB_PORT")
    set_up(**{f"KNOWSVC_{link}": "10.0.0.1" for link in links})
    set_up(NAMED_KEY, KNOWSVC_DESK="desk-key\n", KNOWSVC_DESK_NEXT="", knowsvc_mode="flag")
    set_up(KNOWSVC_AUDITRATE="0.1", KNOWSVC_XYZZY="1")
    await started(caplog)
    assert [message for message in caplog.messages if "no setting" in message] == [
        "KNOWSVC_AUDITRATE is no setting, and is ignored: the nearest is KNOWSVC_AUDIT_RATE",
        "KNOWSVC_XYZZY is no setting, and is ignored",
    ]


@pytest.mark.parametrize(("secret", "warns"), [("words\n", True), ("whsec_d29yZHM=\r\n", False), ("words", False)])
async def test_the_start_says_where_trimming_changes_a_webhooks_signature(caplog, set_up, secret, warns):
    set_up(KNOWSVC_WEBHOOK_SECRET=secret)
    service = await started(caplog)
    assert service.settings.webhook_key() == b"words"
    assert ("Webhooks are signed without it" in caplog.text) == warns


def test_a_verbose_log_has_no_webhooks_url(caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "httpx")
    with receiving() as application:
        settings = Settings(webhook_events="review.created", **application.settings)
        with servers.serving_here(ScriptedEngine(), settings) as server:
            body = request(abstention={"mode": "review", "min_confidence": 1})
            server.http("POST", "/v1/chat/completions", json=body)
            servers.wait_until(lambda: application.received)
            # The next is sent only once the reply to this one has been read.
            server.http("POST", "/v1/chat/completions", json=body)
            servers.wait_until(lambda: len(application.received) == 2)
    assert "POST /v1/chat/completions" in caplog.text
    assert "t0k" not in caplog.text
