from contextlib import ExitStack

import pytest

from knowsvc.settings import Settings
from tests.support import helpdesk, servers
from tests.support.browser import SIZES, launched
from tests.support.reviewing import get


@pytest.fixture(scope="module")
def browser(chromium):
    """It lasts for one module, since its event loop would be in the way of asynchronous tests."""
    with launched(chromium) as running:
        yield running


@pytest.fixture
def open_page(browser):
    """Opens a page with storage of its own. No script may fail on it, and it may ask no other host."""
    errors, addresses = [], []
    with ExitStack() as opened:

        def new_page(size="desktop"):
            context = opened.enter_context(browser.new_context(**SIZES[size]))
            context.clock.install()
            context.on("weberror", lambda error: errors.append(error.error))
            context.on("request", lambda request: addresses.append(request.url))
            return context.new_page()

        yield new_page
    assert (errors, [address for address in addresses if not address.startswith("http://127.0.0.1:")]) == ([], [])


@pytest.fixture(params=SIZES)
def page(request, open_page):
    return open_page(request.param)


def configure(monkeypatch, folder):
    """Two named reviewers, a profile that reuses answers, and one whose risk is not certified."""
    (config := folder / "knowsvc.toml").write_text(helpdesk.CONFIG)
    ours = {"KNOWSVC_CONFIG": str(config), "KNOWSVC_AUDIT_RATE": "0", "KNOWSVC_AUTO_CALIBRATE": "false"}
    for name, value in (servers.KEYS | helpdesk.SECRETS | ours | {"KNOWSVC_READER": "none"}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def engine():
    return helpdesk.HelpdeskEngine()


@pytest.fixture(scope="module")
def running_desk(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as monkeypatch:
            configure(monkeypatch, folder)
            settings = Settings(home=folder / "home", port=servers.free_port())
            server = running.enter_context(servers.serving_here(engine, settings))
        yield server


@pytest.fixture
def desk(running_desk):
    """The server that a module's tests share, with no item in it."""
    for item in get(running_desk, "/v1/reviews", limit=1000)["data"]:
        running_desk.http("DELETE", f"/v1/reviews/{item['id']}").raise_for_status()
    return running_desk


@pytest.fixture
def start(engine, tmp_path, monkeypatch):
    """Starts a server of the test's own, with these settings."""
    configure(monkeypatch, tmp_path)
    with ExitStack() as running:

        def started(**settings):
            return running.enter_context(servers.serving_here(engine, Settings(port=servers.free_port(), **settings)))

        yield started
