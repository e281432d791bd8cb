"""What an earlier version stored must open whole. These folders are never edited: see make_stored.py."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.settings import Settings
from tests.compatibility.comparing import differences
from tests.compatibility.make_stored import RUNS, STORED
from tests.support import servers
from tests.support.releases import QUESTION, close_to, essence
from tests.support.training import metrics_in
from trainer.continuous.ledger import Ledger


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()), autouse=True)
def stored(request, tmp_path, monkeypatch):
    shutil.copytree(STORED / request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_its_releases_serve_and_its_database_reads_as_they_did():
    expected, settings = json.loads(Path("expected.json").read_text()), Settings(model="model", retention_days=0)
    with closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings) as server:
        assert server.http("GET", "/ready").json()["release"] == list(expected["replies"])[-1]
        for path, body in expected["routes"].items():
            assert differences(server.http("GET", path).json(), body) == [], path
        for release, reply in expected["replies"].items():
            server.http("POST", f"/v1/releases/{release}/promote").raise_for_status()
            assert essence(server.http("POST", "/v1/chat/completions", json=QUESTION).json()) == close_to(reply)


@pytest.mark.parametrize("name", RUNS)
def test_its_stopped_runs_go_on(train, monkeypatch, tmp_path, name):
    monkeypatch.setenv("KNOWSVC_HOME", str(tmp_path / "another home"))
    before = metrics_in(name)
    train(*RUNS[name], "--steps", 4, "--out", name)
    assert before and metrics_in(name)[:-2] == before


def test_its_continuous_trainer_remembers():
    ledger = Ledger.open(Path())
    assert (ledger.rounds, ledger.used, ledger.probation.release) == (1, {"chatcmpl-1:0"}, "base")
    assert set(ledger.gates.values()) == {1}
