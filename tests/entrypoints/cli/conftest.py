import json

import pytest


@pytest.fixture
def jsonl(tmp_path):
    def write(rows, name="data.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


@pytest.fixture
def admin_of(monkeypatch):
    def use(server):
        monkeypatch.setenv("KNOWSVC_API_KEY", "admin-key")
        monkeypatch.setenv("KNOWSVC_HOME", str(server.home))
        return "--url", server.url

    return use
