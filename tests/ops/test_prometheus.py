"""A real Prometheus scrapes two real replicas under demo traffic, a training run and a swap."""

import json
import math
import re
import subprocess
from contextlib import suppress

import httpx
import numpy as np
import pytest

from tests.support import servers
from tests.support.audits import TRAFFIC, add_audits
from tests.support.reviewing import act, get, queued
from tests.support.servers import ROOT, wait_until


def dashboard_queries(profile="default"):
    board = json.loads((ROOT / "charts/knowsvc/files/dashboard.json").read_bytes())
    targets = [target for panel in board["panels"] for target in panel.get("targets", ())]
    # Drift takes an own calibration and 200 verdicts on one replica, so alerts.yaml covers its query's form.
    targets = [target for target in targets if "calibration_drift" not in target["expr"]]
    for each in (*targets, *board["annotations"]["list"]):
        expression = each["expr"].replace("$job", "knowsvc").replace("$profile", profile)
        yield expression.replace("$__rate_interval", "10m").replace("[2m]", "[10m]")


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
    address, targets = f"127.0.0.1:{servers.free_port()}", [server.url.removeprefix("http://") for server in replicas]
    job = {"job_name": "knowsvc", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = [
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/tsdb",
        f"--web.listen-address={address}",
    ]

    def values(expression):
        with suppress(httpx.TransportError, json.JSONDecodeError):
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}).json()
            return [value for each in reply["data"]["result"] if math.isfinite(value := float(each["value"][1]))]
        return []

    with subprocess.Popen([program("prometheus"), *flags], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: values("sum(up)") == [2])
            yield values
        finally:
            process.kill()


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
