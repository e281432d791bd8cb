"""The chart on a real Kubernetes API server, which checks each object as a cluster would."""

import json

import pytest

from tests.ops.test_deployment import CHART, VALUES, run
from tests.support.kubernetes import running_kubernetes

GROUP = "monitoring.coreos.com"


def operators_kind(kind):
    """A stand-in for one of the Prometheus Operator's kinds. It checks none of their fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names, version = {"kind": kind, "plural": f"{kind.lower()}s"}, {"name": "v1", "served": True, "storage": True}
    spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version | {"schema": schema}]}
    return {"metadata": {"name": f"{names['plural']}.{GROUP}"}, "spec": spec}


@pytest.fixture(autouse=True)
def own_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))


def test_each_set_of_values_installs_upgrades_and_rolls_back(program, tmp_path):
    with running_kubernetes(program, tmp_path) as http:
        for kind in ("ServiceMonitor", "PrometheusRule"):
            http.post(
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=operators_kind(kind)
            ).raise_for_status()
        runtime = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}
        http.post("/apis/node.k8s.io/v1/runtimeclasses", json=runtime).raise_for_status()
        priority = {"metadata": {"name": "serving"}, "value": 1000}
        http.post("/apis/scheduling.k8s.io/v1/priorityclasses", json=priority).raise_for_status()
        for kind, values in VALUES.items():
            name, labels = f"{kind}-values", {"pod-security.kubernetes.io/enforce": "restricted"}
            http.post("/api/v1/namespaces", json={"metadata": {"name": name, "labels": labels}}).raise_for_status()
            http.post(f"/api/v1/namespaces/{name}/serviceaccounts", json={"metadata": {"name": "default"}})

            def helm(*arguments, name=name, **values):
                where = ("--kubeconfig", tmp_path / "config", "--namespace", name)
                run(program("helm"), *arguments, *where, input=json.dumps(values))
                deployments = http.get(f"/apis/apps/v1/namespaces/{name}/deployments").json()["items"]
                return [deployment["spec"]["template"] for deployment in deployments]

            installed = helm("install", "prod", CHART, "--values", "-", **values)
            assert len(installed) == 1 + ("trainer" in values)
            for pod in installed:
                named = pod | {"metadata": pod["metadata"] | {"name": "one"}}
                admitted = http.post(f"/api/v1/namespaces/{name}/pods?dryRun=All", json=named)
                assert admitted.is_success, admitted.text
            changes = {"image": {"tag": "next"}, "config": '[profiles.support]\nmode = "review"'}
            upgraded = helm("upgrade", "prod", CHART, "--values", "-", **values | changes)
            assert {pod["spec"]["containers"][0]["image"] for pod in upgraded} == {"knowsvc:next"}
            assert helm("rollback", "prod") == installed


def test_a_secret_with_which_the_server_would_not_start_is_refused(program, tmp_path):
    named = '[keys.desk]\nrole = "app"\nsecret_env = "DESK_KEY"'
    cases = [
        ({}, {}, False),
        ({"KNOWSVC_API_KEY": "k"}, {}, False),
        ({"KNOWSVC_API_KEYS": "\n"}, {}, False),
        ({"KNOWSVC_API_KEYS": "k"}, {"env": {"KNOWSVC_API_KEYS": ""}}, False),
        ({}, {"env": {"KNOWSVC_ALLOW_NO_KEYS": False}}, False),
        ({}, {"config": '# secret_env = "DESK_KEY"'}, False),
        ({"KNOWSVC_API_KEYS": "k"}, {}, True),
        ({"DESK_KEY": "k"}, {"config": named}, True),
        ({}, {"env": {"KNOWSVC_ALLOW_NO_KEYS": True}}, True),
    ]
    with running_kubernetes(program, tmp_path) as http:
        http.post("/api/v1/namespaces", json={"metadata": {"name": "shop"}}).raise_for_status()
        for number, (variables, values, starts) in enumerate(cases):
            name = f"case-{number}"
            secret = {"metadata": {"name": name}, "stringData": variables}
            http.post("/api/v1/namespaces/shop/secrets", json=secret).raise_for_status()
            command = (program("helm"), "install", name, CHART, "--values", "-", "--set", f"existingSecret={name}")
            where = ("--kubeconfig", tmp_path / "config", "--namespace", "shop")
            printed = run(*command, *where, input=json.dumps(values), fails=not starts)
            assert ("STATUS: deployed" if starts else f"The Secret {name} has no key") in printed

        for number, key in enumerate(("", "app", "root")):
            name, variables = f"trainer-{number}", {"KNOWSVC_API_KEYS": "app", "KNOWSVC_ADMIN_KEYS": "old, root"}
            secret = {"metadata": {"name": name}, "stringData": variables | {"KNOWSVC_API_KEY": key}}
            http.post("/api/v1/namespaces/shop/secrets", json=secret).raise_for_status()
            command = (program("helm"), "install", name, CHART, "--set", f"existingSecret={name},trainer.enabled=true")
            printed = run(*command, *where, fails=key != "root")
            assert ("STATUS: deployed" if key == "root" else "needs KNOWSVC_API_KEY") in printed
