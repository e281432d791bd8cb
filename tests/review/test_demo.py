"""`knowsvc demo` leads to live figures from an audit rate of 0, and nothing of it joins the real traffic."""

import json

import pytest

from knowsvc.calibration.heads import Calibration
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.registry import Registry
from tests.support import profiles, servers
from tests.support.helpdesk import HelpdeskEngine
from tests.support.profiles import decide, item_for, post, reply
from tests.support.reviewing import UNSURE, ask, claim, get

DEMO = "default.demo"


@pytest.fixture
def engine():
    return HelpdeskEngine()


@pytest.fixture
def demo(knowsvc, tmp_path, monkeypatch):
    """The engine always answers Paris, which is right for one question in two."""
    rows = ({"question": f"Where is shop {n}?", "answers": ["Paris" if n % 2 else "Lyon"]} for n in range(80))
    (data := tmp_path / "shops.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def run(server, *arguments, key="reviewer-key", requests=80, **options):
        monkeypatch.setenv("KNOWSVC_API_KEY", key)
        return knowsvc("demo", data, "--url", server.url, "--requests", requests, *arguments, **options)

    return run


def figures(server, profile, key="reviewer-key"):
    live = get(server, "/v1/calibration", key, profile=profile)
    return next(entry for entry in live["data"] if entry["release"] == live["active"])


def test_a_demo_leaves_no_trace_in_real_labels_figures_queues_or_webhooks(
    database_url, start, demo, application, knowsvc
):
    server = start(**application.settings, webhook_events="review.created", min_confidence=1, max_open_reviews=100)
    demo(server)
    assert get(server, "/v1/labels")["data"] == get(server, "/v1/reviews")["data"] == []
    assert (figures(server, "default")["labels"]["total"], claim(server)) == (0, None)
    counts = get(server, "/v1/queue")
    assert (counts["reviews"], counts["audits"], counts["oldest_seconds"]) == (0, 0, None)
    assert "Wrote 0 of 0 labels" in knowsvc("labels", "export", "real.jsonl", "--url", server.url)

    real = item_for(server, key="app-key", abstention=UNSURE)
    assert claim(server)["id"] == real
    servers.wait_until(lambda: application.received)
    assert [json.loads(body)["data"]["id"] for body, _ in application.received] == [real]


def test_from_an_audit_rate_of_0_it_ends_with_weighted_figures_and_a_few_items_to_try(start, demo):
    server = start(min_confidence=1, gauge_seconds=0.2)
    assert get(server, "/v1/queue")["profiles"] == ["default"]
    printed = demo(server)

    entry = figures(server, DEMO)
    assert (entry["labels"]["audit"], entry["labels"]["review"], entry["waiting"]) == (69, 5, {"audit": 3, "review": 3})
    assert "accuracy" in entry["ready"] and 0.4 < entry["weighted"]["accuracy"]["value"] < 0.6
    for item in get(server, "/v1/reviews", profile=DEMO, status="resolved", limit=100)["data"]:
        assert item["correct"] == (item["messages"][0]["content"][-2] in "13579")
    page = f"{server.url}/review?profile={DEMO}"
    assert f"3 audits and 3 reviews wait for you at {page}\n" in printed
    assert f"{entry['trust']['sentence']}\nThe figures are at {page}#calibration\n" in printed
    assert post(server, "reviews/claim", "reviewer-key", profile=DEMO).json()["profile"] == DEMO
    assert get(server, "/v1/queue")["profiles"] == ["default", DEMO]
    assert [each["id"] for each in get(server, "/v1/profiles")["data"]] == ["default"]
    weighted = f'knowsvc_live_weighted{{profile="{DEMO}"}} 1.0'
    servers.wait_until(lambda: weighted in server.http("GET", "/metrics").text)


def test_with_an_applications_key_it_says_which_key_the_figures_need(start, demo):
    server = start()
    printed = demo(server, key="app-key", requests=6)
    assert "set KNOWSVC_API_KEY to a reviewer's key" in printed and f"/review?profile={DEMO}" in printed
    assert (figures(server, DEMO)["unresolved"], get(server, "/v1/labels")["data"]) == (6, [])


def test_each_profile_has_a_demo_that_judges_as_it_does_and_is_only_for_its_keys(
    named_keys, start, demo, engine, home, tmp_path, monkeypatch
):
    text = profiles.CONFIG.replace("reuse = true", "reuse = true\naudit = false") + "[profiles.demo]\n"
    profiles.configure(tmp_path, monkeypatch, text)
    server = start()
    fitted = Calibration(source="own", model=engine.model.identity, meta_prompts=META_PROMPTS, heads={})
    own = Registry(home).refit(fitted, None, evaluation={}, questions=SeenQuestions(), profile="support").manifest.id
    post(server, f"releases/{own}/promote", "admin-key").raise_for_status()

    demo(server, key="day", requests=20)
    demo(server, "--profile", "demo", requests=10)
    labels = get(server, "/v1/labels", "day", profile="support.demo")["data"]
    assert {(each["knowledge"]["release"], each["knowledge"]["threshold"]) for each in labels} == {(own, 1)}
    assert figures(server, "support.demo", "day")["labels"]["audit"] == 15
    assert get(server, "/v1/labels", "day")["data"] == get(server, "/v1/labels", profile="demo")["data"] == []
    assert post(server, "reviews/claim").status_code == 204
    assert get(server, "/v1/queue", "day")["profiles"] == ["support", "support.demo"]
    assert ask(server, abstention={"profile": "support.demo"}, key="shop").status_code == 403
    assert "there is no profile 'suport'" in demo(server, "--profile", "suport", fails=True)

    shown = item_for(server, abstention={"profile": "support.demo"})
    decide(server, shown, "No fee.", for_anyone=True)
    for profile in ("support", "support.demo"):
        assert reply(server, abstention={"profile": profile})["knowledge"]["action"] == "sent_to_review"


def test_nothing_is_fitted_on_a_demos_labels(start, demo, knowsvc, train):
    server = start()
    demo(server, key="admin-key", requests=10)
    there = ("--url", server.url, "--profile", DEMO)
    assert "is a demo" in knowsvc("calibrate", "--from-labels", *there, fails=True)
    assert "is a demo" in train("esma", "starter", *there, fails=True)
    for path in ("base/promote", "rollback"):
        assert post(server, f"releases/{path}?profile={DEMO}", "admin-key").json()["error"]["code"] == "demo_profile"
