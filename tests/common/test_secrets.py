"""Keys and passwords are trimmed, and no error has one."""

import threading
import traceback
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from knowsvc.common.client import remote
from knowsvc.engines.remote.upstream import Upstream
from knowsvc.errors import KnowsvcError
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.scripted import ScriptedEngine

SECRET = "s3cret"


@pytest.fixture
def quoting():
    """The address of a server that quotes the key in an error. Under /html it has no API."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            error = f'{{"error": {{"message": "No credit for {self.headers["authorization"]}."}}}}'
            self.send_response(400)
            self.end_headers()
            self.wfile.write(b"<html>" if self.path.startswith("/html") else error.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def as_logged(error):
    return "".join(traceback.format_exception(error))


@pytest.mark.parametrize(("key", "ending"), [(SECRET, "\r"), (SECRET, "\n"), (SECRET, " "), ("voilà", "\r\n")])
def test_a_command_sends_its_key_trimmed(knowsvc, monkeypatch, key, ending):
    with servers.serving_here(ScriptedEngine(), Settings(api_keys=key)) as server:
        monkeypatch.setenv("KNOWSVC_API_KEY", key + ending)
        assert "Paris" in knowsvc("ask", "Where?", "--url", server.url + ending)


@pytest.mark.parametrize("name", ["api_key", "judge_api_key", "upstream_key", "database_url"])
def test_each_secret_is_trimmed(monkeypatch, name):
    monkeypatch.setenv(f"KNOWSVC_{name.upper()}", f" {SECRET}\r\n")
    assert getattr(Settings.load(), name).get_secret_value() == SECRET


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_KEY", f"{SECRET}\nsecond"),
        ("JUDGE_API_KEY", f"\ufeff{SECRET}"),
        ("UPSTREAM_KEY", f"{SECRET}\x1b[0m"),
        ("API_KEYS", f"{SECRET}\r\nsecond\r\n"),
        ("ADMIN_KEYS", f"first,{SECRET}\udcff"),
        ("WEBHOOK_URLS", f"https://user:{SECRET}/x@127.0.0.1/hook"),
        ("DATABASE_URL", f"postgresql://user:my@{SECRET}@127.0.0.1/knowsvc"),
    ],
)
def test_a_secret_that_cannot_work_is_named_and_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(f"KNOWSVC_{name}", value)
    with pytest.raises(KnowsvcError, match=f"^KNOWSVC_{name}: ") as raised:
        Settings.load()
    assert SECRET not in as_logged(raised.value)


@pytest.mark.parametrize("arguments", [("ask", "Hi", "--url"), ("serve", "--upstream")])
@pytest.mark.parametrize(
    "url",
    [
        "http://user:{secret}@{closed}",
        "user:{secret}@{closed}",
        "http://{closed}/v1?key={secret}",
        "http://user:{secret}@{quoting}/html",
        "http://user:{secret}/x@{closed}",
        "http://user:{secret}@[::1",
        "http://user:{secret}@127.0.0.1:port",
    ],
)
def test_no_error_has_a_urls_password(knowsvc, quoting, arguments, url):
    url = url.format(secret=SECRET, closed=f"127.0.0.1:{servers.free_port()}", quoting=quoting)
    error = knowsvc(*arguments, url, fails=True)
    assert "knowsvc: " in error and SECRET not in error


async def test_a_key_that_another_server_quotes_is_hidden(quoting):
    settings = Settings(judge_api_key=SECRET, upstream_key=SECRET)
    async with (
        remote(quoting, settings.judge_api_key, any_api=True) as judge,
        aclosing(Upstream(quoting, settings)) as upstream,
    ):
        for call in (judge.ready, upstream.models):
            with pytest.raises(KnowsvcError, match=r"No credit for Bearer \[hidden\]") as raised:
                await call()
            assert SECRET not in as_logged(raised.value)
