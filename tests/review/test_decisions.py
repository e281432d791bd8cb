"""Who decided what, amending it, the history, and escalations."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import profiles, servers
from tests.support.chat import user
from tests.support.profiles import decide, item_for, post, reply
from tests.support.reviewing import ask, feedback, get
from tests.support.webhooks import SECRET

pytestmark = pytest.mark.usefixtures("named_keys")


def code(response):
    return response.status_code, response.json()["error"]["code"]


def test_an_amendment_reaches_the_application_and_the_label_and_a_late_repeat_undoes_nothing(start, application):
    server = start(**application.settings, webhook_events="review.created,review.amended")
    review_id = item_for(server, user="a", metadata={"ticket": "7"})
    path = f"reviews/{review_id}"
    assert code(post(server, f"{path}/amend", correct=True)) == (409, "not_resolved")
    first = decide(server, review_id, None, correct=True)
    assert (first["reviewer"], first["resolved_at"]) == ("day", pytest.approx(time.time(), abs=60))
    assert "by day" in post(server, f"{path}/resolve", "night", correct=False).json()["error"]["message"]
    assert code(post(server, f"{path}/amend", "night", correct=False)) == (403, "not_your_decision")
    assert [get(server, f"/v1/{path}", key)["may_amend"] for key in ("day", "night", "admin-key")] == [
        True,
        False,
        True,
    ]

    decide(server, review_id, "It is 5.", "amend", decision_id="second")
    decide(server, review_id, "It is 7.", "amend", "admin-key")
    decide(server, review_id, "It is 5.", "amend", decision_id="second")
    item = decide(server, review_id, None, correct=True)

    assert [(each["reviewer"], each["answer"]) for each in item["decisions"]] == [
        ("day", item["draft"]),
        ("day", "It is 5."),
        (None, "It is 7."),
    ]
    (label,) = get(server, "/v1/labels")["data"]
    assert (label["correct"], label["answer"], label["profile"]) == (False, "It is 7.", "support")
    own = get(server, f"/v1/{path}", "helpdesk")
    assert (own["answer"], own["correct"], own["user"], own["metadata"]) == ("It is 7.", False, "a", {"ticket": "7"})
    assert not {"draft", "messages", "knowledge", "decisions"} & own.keys()

    servers.wait_until(lambda: len(application.received) == 4)
    events = {headers["webhook-id"]: json.loads(body) for body, headers in application.received}
    kinds = sorted(event["type"].removeprefix("review.") for event in events.values())
    assert kinds == ["amended", "amended", "created", "resolved"]
    assert events[f"msg_{review_id}_3"]["data"] == own


def test_the_history_is_searched_filtered_and_paged_from_the_latest_decision(database_url, start):
    server, unsure = start(), {"mode": "review", "min_confidence": 1}
    street = item_for(server, "Where is the Straße?", user="a", metadata={"ticket": "T-42"})
    percent, _ = item_for(server, "Is it 100% off?"), item_for(server, "Is it 1000 off?")
    sales = item_for(server, "¿Dónde está?", "shop", unsure)
    decide(server, sales, "AQUÍ", key="night")
    decide(server, percent, None, correct=True)
    decide(server, street, "Near\0by")

    def found(**filters):
        return [item["id"] for item in get(server, "/v1/reviews", "night", **filters)["data"]]

    assert found(order="decided") == [street, percent, sales]
    assert found(q="STRASSE where") == found(q="t-42") == found(q="near") == found(user="a") == [street]
    assert found(q="aquí") == found(reviewer="night") == found(profile="sales") == [sales]
    assert found(q="100%") == found(correct=True) == [percent]
    assert found(q="content") == found(kind="audit") == found(q="_" * 30) == []
    assert (found(order="decided", status="open"), found(status="claimed")) == ([], [])
    first = get(server, "/v1/reviews", "night", order="decided", limit=1)
    server.http("DELETE", f"/v1/reviews/{street}").raise_for_status()
    assert found(order="decided", after=first["next"]) == [percent, sales]
    for query in ("order=decided&after=rev_1", "after=rev_1:x", "reviewer=%00", "kind=none", "profile=%00"):
        assert server.http("GET", f"/v1/reviews?{query}").status_code == 400, query


def test_a_page_can_tell_who_holds_the_items_and_give_its_own_back(start):
    server = start(lease_seconds=300)
    first, second = item_for(server, "One?"), item_for(server, "Two?")
    assert post(server, "reviews/claim", holder="tab", lease_seconds=30).json()["lease_seconds"] == 30
    assert post(server, "reviews/claim", "night", holder="tab", lease_seconds=999).json()["lease_seconds"] == 300

    def counts(holder):
        found = get(server, "/v1/queue", "day", holder=holder)
        return found["open"], found["claimed"], found["held_by_others"]

    assert (post(server, "reviews/claim").status_code, counts("tab"), counts("new")) == (204, (0, 2, 1), (0, 2, 2))
    assert post(server, "reviews/release", holder="tab").json() == {"released": 1}
    assert [get(server, f"/v1/reviews/{each}")["status"] for each in (first, second)] == ["open", "claimed"]
    assert post(server, "reviews/claim", kind="audit").status_code == 204


def test_two_reviewers_on_two_replicas_decide_no_item_twice(postgres, start):
    url = postgres.new_database()
    replicas = [start(database_url=url), start(database_url=url)]
    choices = ask(replicas[0], key="app-key", abstention={"mode": "review", "min_confidence": 1}, n=30).json()[
        "choices"
    ]

    def work(server, key):
        decided = []
        while (claimed := post(server, "reviews/claim", key)).status_code == 200:
            decided.append(decide(server, claimed.json()["id"], key, key=key)["id"])
        return decided

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(work, replicas, ["reviewer-key", "night"])
    assert one and other and sorted(one + other) == sorted(choice["knowledge"]["review_id"] for choice in choices)
    assert {len(item["decisions"]) for item in get(replicas[1], "/v1/reviews")["data"]} == {1}
    assert len(get(replicas[1], "/v1/labels")["data"]) == 30


def test_an_application_escalates_its_own_answers_and_any_from_elsewhere(database_url, start):
    server = start(audit_rate=1)
    answered = reply(server, abstention={"mode": "flag"})
    body = {"messages": user("Is there a fee?"), "draft": "No.", "metadata": {"ticket": "7"}}
    ours = body | {"completion_id": answered["id"]}
    assert [post(server, "reviews", key, **ours).status_code for key in ("portal", "admin-key")] == [404, 404]
    assert "messages" in post(server, "reviews", "helpdesk", messages=[], draft="").json()["error"]["message"]
    assert post(server, "reviews", "helpdesk", **body, profile="sales").status_code == 403

    retried = [server.http("POST", "/v1/reviews", "helpdesk", {"idempotency-key": "k"}, json=ours) for _ in range(2)]
    item, elsewhere = retried[0].json(), post(server, "reviews", "shop", **body).json()
    assert retried[1].json() == item
    assert (item["status"], item["kind"], item["completion_id"]) == ("open", "escalation", answered["id"])
    assert (item["profile"], elsewhere["profile"], item["metadata"]) == ("support", "sales", {"ticket": "7"})

    assert decide(server, item["id"], "It is 5.")["knowledge"] is None  # Its audit is still to be decided.
    audit = post(server, "reviews/claim").json()
    decide(server, audit["id"], None, correct=True)
    decide(server, item["id"], "It is 7.", "amend")
    decide(server, elsewhere["id"], "Never.", key="night")
    assert sorted((each["source"], each["correct"], each["answer"]) for each in get(server, "/v1/labels")["data"]) == [
        ("audit", True, audit["draft"]),
        ("escalation", False, "Never."),
    ]
    server.http("DELETE", f"/v1/verdicts/{answered['id']}", "helpdesk").raise_for_status()
    assert [each["id"] for each in get(server, "/v1/reviews")["data"]] == [elsewhere["id"]]


def test_what_an_application_says_of_a_withheld_answer_is_no_label(start):
    server = start()
    withheld = reply(server, abstention={"mode": "abstain"})
    feedback(server, withheld["id"], "helpdesk", correct=False).raise_for_status()
    said = {"messages": user("Is there a fee?"), "draft": withheld["message"]["content"]}
    decide(server, post(server, "reviews", "helpdesk", **said, completion_id=withheld["id"]).json()["id"], "No.")
    assert get(server, "/v1/labels")["data"] == []


def test_the_helpdesk_example_makes_the_whole_round(start, tmp_path, monkeypatch):
    port, examples = str(servers.free_port()), servers.ROOT / "examples"
    profiles.configure(tmp_path, monkeypatch, (examples / "helpdesk.toml").read_text().replace("9000", port))
    for name, value in {"HELPDESK_KEY": "helpdesk", "REVIEWER_KEY": "day", "KNOWSVC_WEBHOOK_SECRET": SECRET}.items():
        monkeypatch.setenv(name, value)
    server = start(min_confidence=1, webhook_events="review.amended")
    env, pipes = os.environ | {"KNOWSVC_URL": server.url, "HELPDESK_PORT": port}, subprocess.PIPE
    command = [sys.executable, examples / "helpdesk.py"]
    with subprocess.Popen(command, env=env, stdin=pipes, stdout=pipes, text=True) as helpdesk:

        def says(typed=""):
            print(typed, file=helpdesk.stdin, end="\n" * bool(typed), flush=True)
            return helpdesk.stdout.readline().strip()

        assert says("Is there a fee?").startswith("Ticket 1: sent_to_review")
        review_id = decide(server, post(server, "reviews/claim").json()["id"], "It is 5.")["id"]
        assert says() == "Ticket 1: support-team answers: It is 5."
        decide(server, review_id, "It is 7.", "amend")
        assert says() == "Ticket 1: support-team corrects their answer: It is 7."
        assert says("Is there a fee?") == "Ticket 2: reused: It is 7."
        assert says("wrong") == "Ticket 3: escalated"
        decide(server, post(server, "reviews/claim").json()["id"], None, correct=True)
        assert says() == "Ticket 3: support-team answers: It is 7."
    assert helpdesk.returncode == 0
