"""Stored calibrations give the verdicts that they did, and can be fitted again. See make.py for the folders."""

from pathlib import Path

import pytest

from knowsvc.evaluation import suite
from tests.compatibility import surface
from tests.compatibility.comparing import differences
from tests.compatibility.used import exchanges, opening
from tests.compatibility.used.opening import command
from tests.support.chat import request
from tests.support.reviewing import get
from tests.support.servers import NO_ENCODER, wait_until

# Far above another processor's rounding, and below the margin that the maker keeps from each threshold.
TOLERANCE = 1e-3


@pytest.fixture(params=opening.FOLDERS, ids=lambda folder: folder.name, autouse=True)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(opening.copy(request.param, tmp_path))


def pinned(name):
    return opening.expected(Path(), name)


def verdict(server, body):
    return server.http("POST", "/v1/chat/completions", json=body).raise_for_status().json()["choices"][0]["knowledge"]


def test_its_own_calibrations_give_the_same_verdicts_and_certificates():
    expected = pinned("calibrated")
    with opening.serving("calibrated") as server:
        for part in ("own", "certified", "profile"):
            assert expected[part] and exchanges.replayed(server, expected[part], TOLERANCE) == [], part
        certificates = exchanges.certificates(server, expected["releases"]["own"])
    assert certificates["probe"] and differences(certificates, expected["certificates"]) == []


def test_its_readout_gives_the_same_verdicts_and_is_kept_by_a_refit():
    expected, question = pinned("calibrated"), request("What does the town of Vodikroth export?")
    readout = expected["releases"]["readout"]
    with opening.serving("calibrated") as server:
        without = verdict(server, question)
        server.http("POST", f"/v1/releases/{readout}/promote?force=true").raise_for_status()
        assert exchanges.replayed(server, expected["readout"], TOLERANCE) == []
        before = verdict(server, question)
        command("calibrate", "questions.jsonl", "--promote", "--force")
        after = verdict(server, question)
    assert after["release"] != readout and after["calibration"] == "own"
    assert after["signals"]["meta_yes"] == pytest.approx(before["signals"]["meta_yes"], abs=TOLERANCE)
    assert after["signals"]["meta_yes"] != pytest.approx(without["signals"]["meta_yes"], abs=TOLERANCE)


def test_its_recording_is_graded_and_judged_as_it_was():
    with opening.configured("calibrated"):
        rows = exchanges.replayed_recording()
    assert rows and differences(rows, pinned("calibrated")["recording"], TOLERANCE) == []


def test_its_self_calibrated_home_serves_and_is_refitted_from_the_recording():
    expected = pinned("self-calibrated")
    with opening.serving("self-calibrated") as server:
        assert expected["verdicts"] and exchanges.replayed(server, expected["verdicts"], TOLERANCE) == []
    with opening.configured("self-calibrated"):
        command("calibrate", "recording", "--promote", "--force")
    with opening.serving("self-calibrated") as server:
        for name in ("one word", "article: copied"):
            knowledge = server.http(**expected["verdicts"][name]["request"]).json()["knowledge"]
            assert knowledge["release"] != expected["release"]
            assert knowledge["calibration"] == "own" and "logged" in knowledge["traits"]


def test_its_self_calibrated_home_calibrates_itself_again_once(monkeypatch):
    monkeypatch.setattr(suite, "SIZE", 48)
    monkeypatch.setenv("KNOWSVC_ENCODER", NO_ENCODER["KNOWSVC_ENCODER"])
    earlier = pinned("self-calibrated")["release"]
    with opening.serving("self-calibrated", auto_calibrate=True) as server:
        wait_until(lambda: get(server, "/ready")["calibrating"] is None, seconds=200)
        release = get(server, "/ready")["release"]
        assert get(server, f"/v1/releases/{release}", "admin-key")["calibration"]["format"] == 3
        server.http("POST", "/v1/releases/rollback").raise_for_status()
    with opening.serving("self-calibrated", auto_calibrate=True) as server:
        ready = get(server, "/ready")
    assert (ready["release"], ready["calibrating"]) == (earlier, None)


def test_escalations_amendments_and_the_other_formats_keep_their_fields():
    with opening.serving("calibrated") as server:
        assert surface.lost(pinned("replies"), exchanges.further_replies(server)) == []
