from contextlib import ExitStack, closing

import pytest

from knowsvc.engines.base import logprob_entry
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.review.database import Database
from knowsvc.settings import Settings
from tests.support import profiles, servers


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


@pytest.fixture
def named_keys(tmp_path, monkeypatch):
    profiles.configure(tmp_path, monkeypatch)


@pytest.fixture
def model_says(engine, monkeypatch):
    def script(text, finish_reason="stop", **message):
        top = [("x", -1.0 - rank) for rank in range(6)]
        choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}}
        choice |= {"logprobs": {"content": [logprob_entry(each, -0.2, top) for each in text or "call"]}}

        async def complete(request, hear=None):
            return {"choices": [choice | {"finish_reason": finish_reason}]}

        monkeypatch.setattr(engine, "complete", complete)
        monkeypatch.setattr(engine, "complete_aloud", complete)

    return script
