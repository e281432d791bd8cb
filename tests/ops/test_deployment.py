"""The chart, the Compose file and the alert rules, through their own tools."""

import json
import re
import runpy
import subprocess

import pytest
import yaml

from knowsvc.common.config import Config
from knowsvc.common.variables import unread_variables
from knowsvc.settings import Settings
from tests.support.servers import ROOT

CHART = ROOT / "charts" / "knowsvc"
VALUES = {
    "default": {},
    "gpu": {
        "engine": "vllm",
        "vllmArguments": ["--max-model-len", "8192"],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
        "trainer": {"enabled": True},
        "modelCacheClaim": "models",
        "image": {"repository": "registry.example/knowsvc", "tag": "gpu", "pullSecrets": ["registry"]},
    },
    "replicas": {
        "replicas": 3,
        "postgresql": True,
        "trainer": {"enabled": True},
        "home": {"accessMode": "ReadWriteMany", "existingClaim": "shared"},
        "env": {"KNOWSVC_AUDIT_RATE": 0, "KNOWSVC_MAX_OPEN_REVIEWS": 2000000, "KNOWSVC_LOG_FORMAT": "text"},
        **{name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "dashboard")},
    },
    "remote": {"engine": "remote", "upstream": "http://vllm:8000", "model": ""},
}


def run(*command, fails=False, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert bool(result.returncode) == fails, result.stdout + result.stderr
    return result.stderr if fails else result.stdout


def rendered(program, values, **options):
    return run(program("helm"), "template", "prod", CHART, "--values", "-", input=json.dumps(values), **options)


@pytest.mark.parametrize("name", VALUES)
def test_the_chart_lints_and_gives_the_server_settings_that_it_accepts(program, name, monkeypatch):
    run(program("helm"), "lint", "--strict", CHART, "--values", "-", input=json.dumps(VALUES[name]))
    kinds = {each["kind"]: each for each in yaml.safe_load_all(rendered(program, VALUES[name])) if each}
    pod = kinds["Deployment"]["spec"]["template"]["spec"]
    for variable in pod["containers"][0]["env"]:
        assert variable["name"].removeprefix("KNOWSVC_").lower() in Settings.model_fields
        monkeypatch.setenv(variable["name"], variable["value"])

    assert Settings.load().engine == VALUES[name].get("engine", "auto")
    assert pod["securityContext"]["runAsNonRoot"] and "Secret" not in kinds
    assert [container["name"] for container in pod["containers"]] == ["server", "trainer"][
        : 1 + ("trainer" in VALUES[name])
    ]
    if name == "gpu":
        server, trainer = (container["command"] for container in pod["containers"])
        assert (server[-2:], trainer[1], trainer[-2:]) == (["--adapters", "all"], "continuous", ["--scope", "adapter"])
    if name == "replicas":
        assert (Settings.load().audit_rate, Settings.load().max_open_reviews) == (0, 2_000_000)
        assert kinds["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "files/rules.yaml").read_text())
        assert json.loads(kinds["ConfigMap"]["data"]["knowsvc.json"]) == json.loads(
            (CHART / "files/dashboard.json").read_bytes()
        )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 2}, "needs postgresql"),
        ({"engine": "remote"}, "needs upstream"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"auditRate": 2}, "auditRate"),
        ({"auditRate": "2%"}, "auditRate"),
        ({"env": {"VLLM_USE_RUST_FRONTEND": 1}}, "no verdicts"),
        ({"vllmArguments": ["--grpc"]}, "no verdicts"),
        ({"engine": "local", "vllmArguments": ["--seed", "1"]}, "needs engine: vllm"),
        ({"upstream": "http://vllm:8000", "vllmArguments": ["--seed", "1"]}, "needs engine: vllm"),
    ],
)
def test_values_that_cannot_work_are_refused(program, values, cause):
    assert cause in rendered(program, values, fails=True)


@pytest.mark.parametrize(
    ("flags", "rate"),
    [([], None), (["--set", "auditRate=0.02"], "0.02"), (["--set-json", "auditRate=0.02"], "0.02")],
)
def test_the_chart_passes_on_an_audit_rate_and_otherwise_leaves_it_to_the_secret(program, flags, rate):
    documents = yaml.safe_load_all(run(program("helm"), "template", "prod", CHART, *flags))
    (deployment,) = [each for each in documents if each and each["kind"] == "Deployment"]
    (server,) = deployment["spec"]["template"]["spec"]["containers"]
    assert {each["name"]: each["value"] for each in server["env"]}.get("KNOWSVC_AUDIT_RATE") == rate


def test_composes_set_up_asks_for_an_audit_rate_and_gives_a_server_that_may_start(program, tmp_path, monkeypatch):
    assert "choose KNOWSVC_AUDIT_RATE" in run(ROOT / "compose/make-env.sh", tmp_path / "env")
    compose = (program("docker-compose"), "--project-directory", ROOT, "--env-file", tmp_path / "env")
    variables = json.loads(run(*compose, "config", "--format", "json"))["services"]["server"]["environment"]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = Settings.load(config=ROOT / "compose/knowsvc.toml")

    assert variables["KNOWSVC_AUDIT_RATE"] == "0"
    assert settings.api_keys
    assert unread_variables(Config.load(settings)) == []


@pytest.mark.parametrize(("profile", "added"), [("", set()), ("gpu", {"server-gpu"}), ("trainer", {"trainer"})])
def test_compose_has_no_default_password_and_stays_on_loopback(program, tmp_path, profile, added):
    (tmp_path / "empty").touch()
    run(ROOT / "compose/make-env.sh", tmp_path / "env")
    run(ROOT / "compose/make-env.sh", tmp_path / "env", fails=True)
    compose = (program("docker-compose"), "--project-directory", ROOT, "--profile", profile, "--env-file")
    assert "make-env.sh" in run(*compose, tmp_path / "empty", "config", fails=True)
    services = json.loads(run(*compose, tmp_path / "env", "config", "--format", "json"))["services"]

    assert services.keys() == {"server", "postgres", "prometheus", "grafana"} | added
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    mounted = {ROOT / v["source"] for service in services.values() for v in service["volumes"] if v["type"] == "bind"}
    assert all(path.is_file() for path in mounted)
    assert mounted >= set((CHART / "files").iterdir())


def test_each_alert_fires_and_stays_quiet_as_it_should_and_has_a_runbook_entry(program):
    cases = ROOT / "tests/ops/alerts.yaml"
    run(program("promtool"), "test", "rules", cases)
    alerts = re.findall(r"alert: (\w+)", (CHART / "files/rules.yaml").read_text())
    assert alerts
    for alert in alerts:
        assert f"alertname: {alert}" in cases.read_text()
        assert f"`{alert}`" in (ROOT / "docs/operations.md").read_text()


def test_the_dashboard_is_what_its_script_builds():
    built = runpy.run_path(str(ROOT / "scripts/build_dashboard.py"))["build"]()
    assert built == (CHART / "files/dashboard.json").read_text(encoding="utf-8")
