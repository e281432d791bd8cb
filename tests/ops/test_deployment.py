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
ON_ONE_NODE = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"team": "web"}}}
VALUES = {
    "default": {},
    "gpu": {
        "engine": "vllm",
        "vllmArguments": ["--max-model-len", "8192"],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
        "trainer": {"enabled": True, "scope": "adapter"},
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
    "platform": {
        "runtimeClassName": "nvidia",
        "priorityClassName": "serving",
        "podAnnotations": {"sidecar.istio.io/inject": "false"},
        "podLabels": {"team": "ml"},
        "serviceAccount": {"create": True, "annotations": {"example.com/role": "models"}},
        "service": {"type": "NodePort", "annotations": {"example.com/internal": "true"}},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [ON_ONE_NODE]}},
        "topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **ON_ONE_NODE}],
        "extraVolumes": [{"name": "phrasings", "configMap": {"name": "phrasings"}}],
        "extraVolumeMounts": [{"name": "phrasings", "mountPath": "/etc/phrasings"}],
        "podDisruptionBudget": {"enabled": True, "minAvailable": "50%"},
        "startupMinutes": 60,
        "trainer": {"enabled": True},
        "prometheusRule": {
            "enabled": True,
            "alertLabels": {"team": "ml"},
            "runbookUrl": "https://wiki.example/knowsvc",
            "thresholds": {"errorShare": 0.2, "queueSeconds": 2_000_000},
            "alerts": {"KnowsvcSwapFailed": {"enabled": False}, "KnowsvcQueueStuck": {"for": "1h"}},
        },
    },
    "remote": {"engine": "remote", "upstream": "http://vllm:8000", "model": ""},
}


def run(*command, fails=False, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert bool(result.returncode) == fails, result.stdout + result.stderr
    return result.stderr if fails else result.stdout


def rendered(program, values, **options):
    return run(program("helm"), "template", "prod", CHART, "--values", "-", input=json.dumps(values), **options)


def objects(program, values):
    """By kind. The trainer's are apart, as "trainer Deployment" and "trainer Service"."""
    found = {}
    for each in filter(None, yaml.safe_load_all(rendered(program, values))):
        found[("trainer " if each["metadata"]["name"].endswith("-trainer") else "") + each["kind"]] = each
    return found


def alerts_in(rules):
    return {rule["alert"]: rule for group in rules["groups"] for rule in group["rules"]}


def shipped_alerts():
    return alerts_in(yaml.safe_load((CHART / "files/rules.yaml").read_text()))


@pytest.mark.parametrize("name", VALUES)
def test_the_chart_lints_and_gives_the_server_settings_that_it_accepts(program, name, monkeypatch):
    run(program("helm"), "lint", "--strict", CHART, "--values", "-", input=json.dumps(VALUES[name]))
    kinds = objects(program, VALUES[name])
    pod = kinds["Deployment"]["spec"]["template"]["spec"]
    for variable in pod["containers"][0]["env"]:
        assert variable["name"].removeprefix("KNOWSVC_").lower() in Settings.model_fields
        monkeypatch.setenv(variable["name"], variable["value"])

    assert Settings.load().engine == VALUES[name].get("engine", "auto")
    assert pod["securityContext"]["runAsNonRoot"] and "Secret" not in kinds
    assert [container["name"] for container in pod["containers"]] == ["server"]
    assert ("trainer Deployment" in kinds) == ("trainer" in VALUES[name])
    if name == "gpu":
        server = pod["containers"][0]["command"]
        trainer = kinds["trainer Deployment"]["spec"]["template"]["spec"]["containers"][0]["command"]
        assert (server[-2:], trainer[1], trainer[-2:]) == (["--adapters", "all"], "continuous", ["--scope", "adapter"])
    if name == "replicas":
        trainer = kinds["trainer Deployment"]["spec"]["template"]["spec"]["containers"][0]["command"]
        assert trainer[-2:] == ["--scope", "check"] and "--adapters" not in pod["containers"][0]["command"]
        assert (Settings.load().audit_rate, Settings.load().max_open_reviews) == (0, 2_000_000)
        assert kinds["Deployment"]["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
        own = {name: rule["expr"] for name, rule in alerts_in(kinds["PrometheusRule"]["spec"]).items()}
        narrowed = 'namespace="default", job="prod-knowsvc"'
        assert own == {name: re.sub('job(!=|=~)".*?"', narrowed, r["expr"]) for name, r in shipped_alerts().items()}
        assert json.loads(kinds["ConfigMap"]["data"]["knowsvc.json"]) == json.loads(
            (CHART / "files/dashboard.json").read_bytes()
        )


def test_a_platforms_values_reach_both_pods_and_no_service_sends_to_the_trainer(program):
    values, kinds = VALUES["platform"], objects(program, VALUES["platform"])
    server, trainer = (kinds[kind]["spec"]["template"] for kind in ("Deployment", "trainer Deployment"))
    for pod in (server, trainer):
        spec = pod["spec"]
        assert (spec["runtimeClassName"], spec["serviceAccountName"]) == ("nvidia", "prod-knowsvc")
        assert (pod["metadata"]["annotations"], pod["metadata"]["labels"]["team"]) == (values["podAnnotations"], "ml")
        assert spec["volumes"][-1:] == values["extraVolumes"]
        assert spec["containers"][0]["volumeMounts"][-1:] == values["extraVolumeMounts"]
    assert server["spec"]["affinity"]["podAntiAffinity"] == values["affinity"]["podAntiAffinity"]
    assert kinds["Deployment"]["spec"]["progressDeadlineSeconds"] > 60 * values["startupMinutes"]
    assert kinds["PodDisruptionBudget"]["spec"]["minAvailable"] == "50%"
    for service in ("Service", "trainer Service"):
        selector = kinds[service]["spec"]["selector"].items()
        assert [selector <= pod["metadata"]["labels"].items() for pod in (server, trainer)] == [True, False]


def test_the_alerts_take_their_thresholds_from_the_values_and_read_only_their_own_release(program, tmp_path):
    rules = objects(program, VALUES["platform"])["PrometheusRule"]["spec"]
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    run(program("promtool"), "check", "rules", tmp_path / "rules.yaml")
    alerts = alerts_in(rules)
    assert shipped_alerts().keys() - alerts.keys() == {"KnowsvcSwapFailed"}
    assert "> 0.2 " in alerts["KnowsvcRequestsFailing"]["expr"]
    stuck = alerts["KnowsvcQueueStuck"]
    assert (float(re.search(r"> (\S+)", stuck["expr"])[1]), stuck["for"]) == (2_000_000, "1h")
    assert stuck["labels"] == {"severity": "warning", "team": "ml"}
    assert stuck["annotations"]["runbook_url"] == "https://wiki.example/knowsvc#knowsvcqueuestuck"
    for rule in alerts.values():
        selectors = re.findall(r"\b(?:knowsvc_\w+|up)\b(?:\{\s*([^,]*))?", rule["expr"])
        assert set(selectors) == {'namespace="default"'}, rule["alert"]
    thresholds = yaml.safe_load((CHART / "values.yaml").read_text())["prometheusRule"]["thresholds"]
    assert set(re.findall(r"\d  # (\w+)", (CHART / "files/rules.yaml").read_text())) == thresholds.keys()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 2}, "needs postgresql"),
        ({"engine": "remote"}, "needs upstream"),
        (VALUES["remote"] | {"trainer": {"enabled": True}}, "cannot be trained"),
        ({"upstream": "http://vllm:8000", "trainer": {"enabled": True}}, "cannot be trained"),
        ({"prometheusRule": {"alerts": {"KnowsvcQueue": {"enabled": False}}}}, "no alert KnowsvcQueue"),
        ({"prometheusRule": {"thresholds": {"errorShare": "5%"}}}, "errorShare"),
        ({"prometheusRule": {"thresholds": {"errors": 0.1}}}, "errors"),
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

    assert services.keys() == {"server", "postgres", "prometheus", "alertmanager", "grafana"} | added
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    mounted = {ROOT / v["source"] for service in services.values() for v in service["volumes"] if v["type"] == "bind"}
    assert all(path.is_file() for path in mounted)
    assert mounted >= set((CHART / "files").iterdir())


def test_each_alert_fires_and_stays_quiet_as_it_should_and_has_a_runbook_entry(program):
    files = sorted((ROOT / "tests/ops").glob("alerts*.yaml"))
    run(program("promtool"), "test", "rules", *files)
    cases = "".join(file.read_text() for file in files)
    alerts = shipped_alerts()
    assert set(re.findall(r"alertname: (\w+)\s+exp_alerts", cases)) == alerts.keys()
    assert set(re.findall(r"### (\w+)", (ROOT / "docs/runbook.md").read_text())) == alerts.keys()
    for name, rule in alerts.items():
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"


def test_the_dashboard_is_what_its_script_builds():
    built = runpy.run_path(str(ROOT / "scripts/build_dashboard.py"))["build"]()
    assert built == (CHART / "files/dashboard.json").read_text(encoding="utf-8")
