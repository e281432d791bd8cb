"""The queue through its routes, on each database."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chat import user
from tests.support.reviewing import UNSURE, act, ask, claim, get, queued
from tests.support.servers import wait_until

pytestmark = pytest.mark.usefixtures("database_url")


def test_eight_reviewers_on_two_replicas_never_share_an_item(start):
    replicas = [start(), start()]
    choices = ask(replicas[0], n=64, temperature=1).json()["choices"]

    def work(number):
        return [item["id"] for item in iter(lambda: claim(replicas[number % 2]), None)]

    with ThreadPoolExecutor(8) as pool:
        claimed = [review_id for own in pool.map(work, range(8)) for review_id in own]
    assert sorted(claimed) == sorted(choice["knowledge"]["review_id"] for choice in choices)


def test_two_decisions_at_once_make_one_label_and_a_repeat_changes_nothing(start):
    replicas = [start(), start()]
    review_id = queued(replicas[0])
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda n: act(replicas[n % 2], review_id, "resolve", correct=False, answer=f"No. {n}"), range(8))
        )
    (winner,) = [reply.json() for reply in replies if reply.status_code == 200]

    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
    assert act(replicas[0], review_id, "resolve", correct=False, answer=winner["answer"]).json() == winner
    assert [label["answer"] for label in get(replicas[1], "/v1/labels")["data"]] == [winner["answer"]]


def test_a_lease_runs_out_and_its_old_holder_cannot_free_the_new_one(start):
    slow, other = start(lease_seconds=0.3), start()
    review_id = queued(slow)
    first = claim(slow)
    assert (first["id"], first["status"]) == (review_id, "claimed")
    wait_until(lambda: get(slow, "/v1/reviews", status="open")["data"])
    second = claim(other)

    assert (second["id"], claim(other)) == (review_id, None)
    for action in ("release", "renew"):
        assert act(slow, review_id, action, lease_expires=first["lease_expires"]).status_code == 409
    renewed = act(other, review_id, "renew", lease_expires=second["lease_expires"]).json()
    assert renewed["lease_expires"] > second["lease_expires"]


def test_reviews_go_before_audits_a_release_keeps_its_place_and_a_skip_loses_it(start):
    server = start(audit_rate=1)
    ask(server, abstention={"mode": "flag"})
    first, second = queued(server), queued(server)
    act(server, claim(server)["id"], "release")
    assert claim(server)["id"] == first
    act(server, first, "release", skip=True)
    assert [item["id"] if item["kind"] == "review" else "audit" for item in iter(lambda: claim(server), None)] == [
        second,
        "audit",
        first,
    ]


def test_paging_gives_each_item_once_even_past_a_deleted_one(start):
    server = start()
    ids = [queued(server) for _ in range(5)]
    page = get(server, "/v1/reviews", limit=2)
    server.http("DELETE", f"/v1/reviews/{ids[1]}", "reviewer-key").raise_for_status()
    rest = get(server, "/v1/reviews", limit=3, after=page["data"][-1]["id"], status="open")
    assert [item["id"] for item in page["data"] + rest["data"]] == ids
    assert (page["has_more"], rest["has_more"], get(server, "/v1/queue")["reviews"]) == (True, False, 4)


def test_a_long_poll_ends_with_a_decision_on_another_replica_or_with_its_time(start):
    server, other = start(), start()
    path = f"/v1/reviews/{(review_id := queued(server))}"
    assert get(server, path, "app-key", wait=0.05)["status"] == "open"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(get, server, path, "app-key", wait=200)
        time.sleep(0.2)
        act(other, review_id, "resolve", correct=False, answer="Paris")
        assert waiting.result(timeout=60)["answer"] == "Paris"


def test_retries_queue_once_even_at_the_same_moment(start):
    replicas, retry = [start(), start()], {"idempotency-key": "order-7"}
    with ThreadPoolExecutor(6) as pool:
        (review_id,) = set(pool.map(lambda n: queued(replicas[n % 2], headers=retry), range(6)))
    assert [item["id"] for item in get(replicas[0], "/v1/reviews")["data"]] == [review_id]
    assert queued(replicas[0], headers=retry, key="other-app-key") != review_id
    assert ask(replicas[0], "Another question?", headers=retry).json()["error"]["code"] == "idempotency_key_reused"


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_is_a_503_and_audits_cannot_fill_it(start, stream):
    server = start(max_open_reviews=2, audit_rate=1)
    for _ in range(3):
        ask(server, abstention={"mode": "flag"}).raise_for_status()
    assert len(get(server, "/v1/reviews")["data"]) == 2
    first, _ = queued(server), queued(server)
    refused = ask(server, stream=stream)

    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "queue_full")
    assert "was not queued" in refused.text and "rev_" not in refused.text
    act(server, first, "resolve", correct=False)
    assert queued(server)


def test_an_application_sees_only_its_own_and_decides_nothing(start):
    server = start()
    reply = ask(server).json()
    review = f"/v1/reviews/{reply['choices'][0]['knowledge']['review_id']}"
    for method, path in (
        ("GET", review),
        ("GET", f"/v1/verdicts/{reply['id']}"),
        ("DELETE", f"/v1/verdicts/{reply['id']}"),
    ):
        assert server.http(method, path, "other-app-key").status_code == 404
    for method, path in (
        *(("GET", f"/v1/{name}") for name in ("reviews", "queue", "labels", "calibration")),
        *(
            ("POST", path)
            for path in ("/v1/reviews/claim", f"{review}/resolve", f"{review}/release", f"{review}/renew")
        ),
        ("DELETE", review),
    ):
        assert [server.http(method, path, key).status_code for key in (None, "app-key")] == [401, 403]


def test_any_text_comes_back_as_it_went_in(start):
    server, text = start(), "'; DROP TABLE reviews; -- \x00 %s :name <script> 你好 🙂"
    review_id = queued(server, text)
    item = act(server, review_id, "resolve", correct=False, answer=text).json()
    assert (item["messages"], item["answer"]) == (user(text), text)


def test_bad_input_is_named(start):
    server = start()
    review = f"/v1/reviews/{queued(server)}"
    for method, path, body, status, cause in [
        ("POST", f"{review}/resolve", {}, 400, "correct"),
        ("POST", f"{review}/resolve", {"correct": "yes"}, 400, "correct"),
        ("POST", f"{review}/resolve", {"correct": False, "answer": " "}, 400, "answer"),
        ("POST", f"{review}/resolve", {"correct": False, "anwser": "x"}, 400, "anwser"),
        ("POST", "/v1/reviews/rev_none/resolve", {"correct": True}, 404, "rev_none"),
        ("GET", "/v1/reviews/a%00b", None, 404, "id"),
        ("GET", f"{review}?wait=nan", None, 400, "wait"),
        ("GET", "/v1/reviews?status=done", None, 400, "status"),
        ("GET", "/v1/reviews?limit=0", None, 400, "limit"),
        ("GET", "/v1/labels?after=x", None, 400, "after"),
        ("POST", "/v1/feedback", {"completion_id": "chatcmpl-none", "correct": True}, 404, "no verdict"),
    ]:
        response = server.http(method, path, json=body)
        assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True), response.text
    assert "needs the draft" in ask(server, abstention=UNSURE | {"decide": "early"}).text
