"""A real Prometheus scrapes two real replicas under demo traffic, a training run and a swap."""

import json
import re
import subprocess
from contextlib import suppress

import numpy as np
import pytest

from tests.support import servers
from tests.support.audits import TRAFFIC, add_audits
from tests.support.prometheus import running_prometheus
from tests.support.reviewing import act, get, queued
from tests.support.servers import ROOT, wait_until


def dashboard_queries(profile="default"):
    board = json.loads((ROOT / "charts/knowsvc/files/dashboard.json").read_bytes())
    targets = [target for panel in board["panels"] for target in panel.get("targets", ())]
    # These take 200 verdicts under an own calibration, an upstream, or a reader.
    targets = [each for each in targets if not re.search("calibration_drift|upstream_|reader_up", each["expr"])]
    for each in (*targets, *board["annotations"]["list"]):
        expression = each["expr"].replace("$namespace", "").replace("$job", "knowsvc")
        # A demo has no certificate of its own.
        expression = expression.replace("$profile", "default" if "uncertified" in expression else profile)
        yield re.sub(r"\[(\$\w+|2m)\]", "[10m]", expression)


@pytest.fixture
def database_url(postgres):
    return postgres.new_database()


@pytest.fixture
def replicas(taught, database_url, home):
    env = servers.KEYS | {
        "KNOWSVC_DATABASE_URL": database_url,
        "KNOWSVC_AUDIT_RATE": "0.5",
        "KNOWSVC_GAUGE_SECONDS": "1",
        "KNOWSVC_LOG_FORMAT": "json",
    }
    with (
        servers.serving("local", taught[0], home, env=env) as one,
        servers.serving("local", taught[0], home, env=env) as two,
    ):
        yield one, two


@pytest.fixture
def query(program, replicas, tmp_path):
    with running_prometheus(program, tmp_path, replicas) as prometheus:
        yield prometheus.values


def test_every_dashboard_query_gets_data_and_sums_are_right_over_replicas(
    replicas, database_url, query, taught, knowsvc, train, program, monkeypatch
):
    one, two = replicas
    monkeypatch.setenv("KNOWSVC_API_KEY", "admin-key")
    printed = train(
        "esma", taught[1], "--url", one.url, "--max-tokens", 2, "--steps", 60, "--population", 32, "--promote"
    )
    release = re.search(r"Promoted: (\S+)", printed)[1]
    wait_until(lambda: get(two, "/ready")["release"] == release)

    for server in replicas:
        assert "wait for you at" in knowsvc("demo", taught[1], "--url", server.url, "--requests", 60, "--max-tokens", 2)
    for item in get(two, "/v1/reviews", profile="default.demo", status="open")["data"]:
        act(two, item["id"], "resolve", correct=False).raise_for_status()
    waiting = queued(one)

    sums = {
        "verdicts_total": 121,
        "queue_items": 1,
        "release_info": 2,
        "swaps_total": 2,
        "gate_rulings": 1,
    }
    with suppress(TimeoutError):
        wait_until(lambda: all(query(f"sum(knowsvc_{name})") == [value] for name, value in sums.items()), seconds=30)
    assert {name: query(f"sum(knowsvc_{name})") for name in sums} == {name: [value] for name, value in sums.items()}
    assert query('knowsvc_live_trust{profile="default", answer="unknown"}') == [1]
    assert query('sum(knowsvc_live_labels{profile="default"})') == [0]
    assert query('knowsvc_live_weighted{profile="default.demo"}') == [1]
    assert [each for each in dashboard_queries() if re.search("live_(ece|error|bin)", each) and query(each)] == []
    answers = TRAFFIC["a demo"].answers(np.random.default_rng(0), 300)
    add_audits(database_url, *answers, release=release, rate=1, profile="default.demo")
    queries = list(dashboard_queries("default.demo"))
    with suppress(TimeoutError):
        wait_until(lambda: all(map(query, queries)), seconds=20)
    assert queries
    assert [expression for expression in queries if not query(expression)] == []
    for server in replicas:
        ours = [line for line in server.http("GET", "/metrics").text.splitlines() if "knowsvc_" in line]
        subprocess.run([program("promtool"), "check", "metrics"], input="\n".join(ours) + "\n", text=True, check=True)

    lines = [json.loads(line) for server in replicas for line in server.log.read_text().splitlines()]
    assert len({line["completion_id"] for line in lines if line["message"] == "verdict"}) == 121

    # The leadership passes to whichever replica is left.
    leader, other = replicas if one.metric("knowsvc_queue_items") else reversed(replicas)
    leader.process.kill()
    wait_until(lambda: other.metric("knowsvc_queue_items") == 1)
    act(other, waiting, "resolve", correct=False).raise_for_status()
