from contextlib import ExitStack, closing

import pytest

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.review.database import Database
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.webhooks import receiving


@pytest.fixture
def application():
    with receiving() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, home, monkeypatch):
    if request.param == "sqlite":
        return f"sqlite:///{home}/knowsvc.db"
    url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("KNOWSVC_DATABASE_URL", url)
    return url


@pytest.fixture
def database(database_url):
    with closing(Database(Settings())) as opened:
        yield opened


@pytest.fixture(scope="module")
def engine(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as loaded:
        yield loaded


@pytest.fixture
def start(engine, tiny, monkeypatch):
    """Starts a server with these settings. Two of them share the database, as replicas do."""
    for name, value in servers.KEYS.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as running:

        def started(**settings):
            chosen = Settings(model=tiny, port=servers.free_port(), **{"audit_rate": 0} | settings)
            return running.enter_context(servers.serving_here(engine, chosen))

        yield started
