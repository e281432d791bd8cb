"""From a server's bad audits to a person, through a real Prometheus and a real Alertmanager."""

import json
import re

import pytest
import yaml

from knowsvc.common import telemetry
from knowsvc.settings import Settings
from tests.ops.test_deployment import CHART, run
from tests.support import servers
from tests.support.prometheus import running_alertmanager, running_prometheus
from tests.support.reviewing import act, ask, get
from tests.support.scripted import ScriptedEngine
from tests.support.servers import ROOT, wait_until

COMPOSE = ROOT / "compose/alertmanager.yml"


def with_receivers(kinds):
    """Compose's file, with these of its entries uncommented."""
    entries = re.compile(rf"^    # (?:{kinds})_configs:\n(?:    #  .*\n)+", re.MULTILINE)
    return yaml.safe_load(entries.sub(lambda entry: entry[0].replace("    # ", "    "), COMPOSE.read_text()))


@pytest.fixture(autouse=True)
def healthy_gauges():
    """They belong to the process, so earlier tests' faults would still show."""
    telemetry.ready.set(1)
    telemetry.reader_up.set(1)
    telemetry.drift.clear()
    telemetry.uncertified.clear()


def test_each_way_to_reach_a_person_is_a_valid_one(program, tmp_path):
    config = with_receivers(r"\w+")
    assert len(config["receivers"][0]) == 5
    (tmp_path / "all.yml").write_text(json.dumps(config))
    run(program("amtool"), "check-config", COMPOSE, tmp_path / "all.yml")


def test_bad_audits_page_a_person_and_the_same_traffic_before_them_does_not(program, application, tmp_path):
    routing = with_receivers("webhook")
    routing["route"]["group_wait"] = "0s"
    routing["receivers"][0]["webhook_configs"][0]["url"] = application.settings["webhook_urls"]
    # The rules as they ship, but that none waits for minutes.
    (tmp_path / "rules.yaml").write_text(re.sub(r"for: \d+m", "for: 1s", (CHART / "files/rules.yaml").read_text()))
    engine = ScriptedEngine()
    engine.logprob = -0.01
    engine.say({"content": "The capital of France is Lyon."})

    with (
        servers.serving_here(engine, Settings(audit_rate=1, gauge_seconds=0.3, min_confidence=0)) as server,
        running_alertmanager(program, tmp_path, routing) as alertmanager,
    ):
        alerting = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
        with running_prometheus(program, tmp_path, [server], rule_files=["rules.yaml"], alerting=alerting) as watching:
            for _ in range(60):
                ask(server, abstention={"mode": "flag", "decide": "early"}).raise_for_status()
            wait_until(lambda: watching.values('knowsvc_queue_items{kind="audit"}') == [60])
            assert watching.values('sum(knowsvc_requests_total{result="ok"})')[0] >= 60
            assert watching.series('ALERTS{alertname!="KnowsvcFiguresUnknown"}') == []
            assert watching.firing() == set()

            for item in get(server, "/v1/reviews", status="open", limit=100)["data"]:
                act(server, item["id"], "resolve", correct=False).raise_for_status()
            wait_until(lambda: application.received)
            assert watching.firing() == {"KnowsvcFlagUntrusted"}

    (alert,) = json.loads(application.received[0][0])["alerts"]
    assert alert["labels"] == {
        "alertname": "KnowsvcFlagUntrusted",
        "job": "knowsvc",
        "profile": "default",
        "severity": "critical",
    }
    assert alert["annotations"]["runbook_url"] == "docs/runbook.md#knowsvcflaguntrusted"
