import json
import re
from pathlib import Path

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.evaluation.calibrating.candidate import NewCalibration
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.registry import Registry
from tests.support.chat import user, verdict


def logged_replies(count):
    """Graded replies that a real model can tell apart: it would write the right ones itself."""
    for number in range(count):
        right = number % 2 == 0
        response = f"Room {number}" if right else "Zq vex"
        yield {"messages": user(f"Repeat: Room {number}"), "task": "recall", "response": response, "correct": right}


def written(printed):
    return re.search(r"Wrote release (\S+)", printed)[1]


def test_logs_become_a_release_that_certifies_a_risk_on_a_running_server(knowsvc, jsonl, local_server, admin_of):
    url = admin_of(local_server)
    try:
        printed = knowsvc("calibrate", jsonl(logged_replies(140)), *url, "--promote")
        release = written(printed)
        assert re.search(r"0\.3 +yes", printed) and "more labels" in printed
        assert re.search(rf"\* +{release}", knowsvc("releases", "list", *url))

        certified, too_tight = (verdict(local_server, abstention={"max_risk": risk}) for risk in (0.3, 0.001))
        assert (certified["release"], certified["calibration"], certified["reason"]) == (release, "own", None)
        assert certified["threshold"] is not None
        assert (too_tight["knows"], too_tight["reason"]) == (False, "risk_not_certified")

        printed = knowsvc("eval", "data.jsonl", *url, "--limit", 12, "--compare", "base", release, "--out", "both")
        assert "figures flatter it" in printed
        assert json.loads(Path("both/comparison.json").read_text())["difference"]["accuracy"]["value"] == 0
    finally:
        assert "base is active" in knowsvc("releases", "rollback", *url)


def test_a_calibration_swaps_in_on_every_engine(knowsvc, server, admin_of):
    url, shipped = admin_of(server), verdict(server)
    active = knowsvc("releases", "show", shipped["release"], *url)
    calibration = Calibration.model_validate(json.loads(active)["calibration"])
    heads = {"after": Head(sources=("tokens",), bias=0, terms={}, rows=1)}
    even = calibration.model_copy(update={"source": "own", "heads": heads})
    origin = {"evaluation": {}, "questions": SeenQuestions(), "parent": "base", "made_by": "test"}
    knowsvc("releases", "promote", Registry(server.home).create(even, **origin).manifest.id, *url)
    try:
        assert verdict(server)["confidence"] == 0.5 != shipped["confidence"]
    finally:
        knowsvc("releases", "rollback", *url)


def test_without_a_server_the_home_keeps_what_was_promoted(knowsvc, jsonl, tiny, monkeypatch, tmp_path):
    calibrate = ("calibrate", jsonl(logged_replies(140)), "--model", tiny, "--promote")
    first = written(knowsvc(*calibrate, "--samples", 4, "--max-tokens", 3))
    assert "own calibration" in knowsvc("ask", "Why?", "--model", tiny, "--max-tokens", 2)
    heads = json.loads(knowsvc("releases", "show", first))["calibration"]["heads"]
    richer = {"samples", "probe", "samples+probe"}
    assert set(heads) == {"after", "early", "no_meta", *richer, *(f"no_meta+{name}" for name in richer)}

    monkeypatch.setattr(NewCalibration, "worse", "it is worse")
    assert "Not promoted: it is worse" in knowsvc(*calibrate, fails=True)
    assert re.search(rf"\* +{first}", knowsvc("releases", "list"))
    forced = written(knowsvc(*calibrate, "--force"))
    assert re.search(rf"\* +{forced}", knowsvc("releases", "list"))
    assert f"{first} is active" in knowsvc("releases", "rollback")

    knowsvc("releases", "export", first, "exported")
    monkeypatch.setenv("KNOWSVC_HOME", str(tmp_path / "elsewhere"))
    knowsvc("releases", "import", "exported")
    knowsvc("releases", "promote", first)
    assert (
        json.loads(knowsvc("ask", "Why?", "--model", tiny, "--json").split("Loading")[0])["system_fingerprint"] == first
    )


def test_too_few_rows_are_refused_before_a_model_loads(knowsvc, jsonl):
    assert "Too few rows" in knowsvc("calibrate", jsonl(logged_replies(12)), "--model", "./none", fails=True)
