"""Compose and the chart bring the file of profiles to where the server reads it."""

import json
import re
import shutil
from pathlib import Path

import yaml

from knowsvc.common.config import Config
from knowsvc.settings import Settings
from tests.ops.test_deployment import rendered, run
from tests.support.servers import ROOT

EXAMPLE = ROOT / "examples" / "helpdesk.toml"


def test_the_chart_mounts_the_file_as_it_is_and_replaces_the_pods_when_it_changes(program):
    def installed(text):
        documents = yaml.safe_load_all(rendered(program, {"config": text, "trainer": {"enabled": True}}))
        kinds = {each["kind"]: each for each in documents if each}
        return kinds["ConfigMap"], kinds["Deployment"]["spec"]["template"]

    text = EXAMPLE.read_text() + '[profiles.sales]\nmessage = """\n  ¿{{ .Values }}? <b>: #\n"""'
    config_map, pod = installed(text)
    (volume,) = [each for each in pod["spec"]["volumes"] if "configMap" in each]
    assert volume["configMap"]["name"] == config_map["metadata"]["name"]
    for container in pod["spec"]["containers"]:
        path = Path({each["name"]: each["value"] for each in container["env"]}["KNOWSVC_CONFIG"])
        assert {each["name"]: each["mountPath"] for each in container["volumeMounts"]}["config"] == str(path.parent)
        assert config_map["data"][path.name] == text
    assert installed(text + "\n")[1]["metadata"]["annotations"] != pod["metadata"]["annotations"]


def test_compose_mounts_the_named_file_and_passes_on_its_secrets(program, tmp_path):
    shutil.copytree(ROOT / "compose", tmp_path / "compose")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    run(tmp_path / "compose/make-env.sh")
    (tmp_path / "compose/keys.env").write_text("HELPDESK_KEY=secret\n")
    with (tmp_path / ".env").open("a") as settings:
        settings.write(f"KNOWSVC_CONFIG={EXAMPLE}\n")
    command = (program("docker-compose"), "--project-directory", tmp_path, "config", "--format", "json")
    server = json.loads(run(*command))["services"]["server"]

    mounted = {each["target"]: each["source"] for each in server["volumes"]}
    assert mounted[server["environment"]["KNOWSVC_CONFIG"]] == str(EXAMPLE)
    assert server["environment"]["HELPDESK_KEY"] == "secret"


def test_composes_own_file_adds_nothing_until_its_example_is_uncommented(tmp_path, monkeypatch):
    path = ROOT / "compose/knowsvc.toml"
    assert Config.load(Settings(config=path)) == Config.load(Settings())
    monkeypatch.setenv("HELPDESK_KEY", "secret")
    (tmp_path / "edited.toml").write_text(re.sub(r"\n# ?", "\n", path.read_text()))
    assert [key.profiles for key in Config.load(Settings(config=tmp_path / "edited.toml")).keys] == [("support",)]
