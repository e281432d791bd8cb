import json

import pytest

from knowsvc.cli.main import run


@pytest.fixture
def knowsvc(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and returns what it printed. A failure returns its message too."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, fails=False):
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, printed)
        return printed.out + printed.err + str(stop.value.code or "")

    return command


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
