"""What each key sees of the profiles, and what stays apart between them."""

import json

import pytest
from starlette.responses import Response
from starlette.testclient import TestClient

from knowsvc.entrypoints.api.http import error_response
from knowsvc.entrypoints.api.keys import KeyGuard, require_verdict_free
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.settings import Settings
from tests.support import profiles, servers
from tests.support.chat import KNOWN, request
from tests.support.profiles import decide, item_for, post, reply
from tests.support.reviewing import UNSURE, ask, feedback, get, queued
from tests.support.webhooks import receiving

pytestmark = pytest.mark.usefixtures("named_keys")


def test_a_request_takes_its_keys_profile_or_one_that_it_may_name(start):
    server = start()

    def judged(key, **options):
        knowledge = reply(server, key=key, abstention=options)["knowledge"]
        return knowledge["profile"], knowledge["threshold"], knowledge["action"]

    assert judged("portal") == judged("app-key", profile="support") == ("support", 1, "sent_to_review")
    assert judged("portal", profile="sales") == judged("shop") == ("sales", 0.5, "answered")
    assert (judged("app-key")[0], reply(server, key="shop")["knowledge"]["task"]) == ("default", "choice")
    refusals = [ask(server, abstention={"profile": name}, key="shop") for name in ("none", "", 7, "support", "default")]
    assert [each.status_code for each in refusals] == [400, 400, 400, 403, 403]
    assert "support" not in refusals[0].text
    assert get(server, "/v1/profiles", "shop")["data"] == [{"id": "sales", "mode": "flag"}]


def test_deciding_early_cannot_pass_a_call_that_the_profile_judges(start, tmp_path, monkeypatch):
    profiles.configure(tmp_path, monkeypatch, '[profiles.default]\nmode = "abstain"\ncalls = "judge"\n')
    server = start()
    refusal = ask(server, abstention={"decide": "early"})
    assert refusal.status_code == 400
    assert 'decide: "early" cannot be combined with calls = "judge"' in refusal.json()["error"]["message"]
    assert ask(server, abstention={"decide": "early", "calls": "deliver"}).status_code == 200


@pytest.mark.parametrize(
    "defaults",
    [
        'mode = "abstain"\ncalls = "judge"\ncheck = true\nsentences = true\nsamples = 4\nmessage = "No."',
        'mode = "abstain"\ndecide = "early"',
        'mode = "hedge"\nphrasing = "cautious"\nmeta = false',
    ],
)
def test_our_own_callers_work_under_a_profiles_defaults(start, knowsvc, tmp_path, monkeypatch, defaults):
    profiles.configure(tmp_path, monkeypatch, f"[profiles.default]\n{defaults}\n")
    monkeypatch.setenv("KNOWSVC_API_KEY", "admin-key")
    server = start()
    playground = {"mode": "flag", "sentences": True, "synthetic": True}
    assert "sentences" in reply(server, key="app-key", abstention=playground)["knowledge"]
    logged = request(KNOWN, response="Paris")
    for path in ("/v1/replies/score", "/internal/recordings"):
        assert server.http("POST", path, json=logged).status_code == 200, path
    assert server.http("POST", "/internal/recordings", json=request(KNOWN, max_tokens=2)).status_code == 200
    knowsvc("ask", KNOWN, "--url", server.url, "--max-tokens", 2)
    knowsvc("eval", "starter", "--url", server.url, "--limit", 4, "--max-tokens", 2)
    knowsvc("demo", "--url", server.url, "--requests", 10, "--max-tokens", 2)


def test_a_reviewer_sees_nothing_of_a_profile_that_is_not_theirs(database_url, start):
    server = start(audit_rate=1)
    decided, waiting = (reply(server, key="shop", abstention=UNSURE) for _ in range(2))
    decide(server, decided["knowledge"]["review_id"], "Secret.", key="night")
    item, verdict = f"/v1/reviews/{waiting['knowledge']['review_id']}", f"/v1/verdicts/{waiting['id']}"

    assert get(server, "/v1/reviews", "day")["data"] == get(server, "/v1/labels", "day")["data"] == []
    figures = [get(server, "/v1/calibration", key, profile=name) for key, name in (("day", ""), ("night", "sales"))]
    assert [sum(each["labels"]["total"] + each["unresolved"] for each in one["data"]) for one in figures] == [0, 2]
    counts = get(server, "/v1/queue", "day")
    assert (counts["reviews"], counts["oldest_seconds"], counts["profiles"]) == (0, None, ["support"])
    assert post(server, "reviews/claim").status_code == 204
    for path in ("reviews", "labels", "queue", "calibration"):
        assert server.http("GET", f"/v1/{path}?profile=sales", "day").status_code == 403, path
    for method, path, body in (
        *((method, item, None) for method in ("GET", "DELETE")),
        *(("POST", f"{item}/{action}", {"correct": True}) for action in ("resolve", "amend")),
        *(("POST", f"{item}/{action}", None) for action in ("renew", "release")),
    ):
        assert server.http(method, path, "day", json=body).status_code == 404, path
    if database_url.startswith("sqlite"):  # A shared database waits for a verdict that it does not find.
        assert [server.http(method, verdict, "day").status_code for method in ("GET", "DELETE")] == [404, 404]
        assert feedback(server, waiting["id"], "day", correct=True).status_code == 404
    assert get(server, item, "night")["status"] == "open"


def test_a_key_with_two_profiles_pages_through_both_in_one_order(database_url, start):
    path = Settings().config
    path.write_text(path.read_text().replace('"NIGHT"}', '"NIGHT", profiles = ["sales", "support"]}'))
    server, keys = start(), ["shop", "helpdesk", "app-key", "helpdesk", "shop", "shop", "helpdesk"]
    ids = [item_for(server, f"Number {number}?", key, UNSURE) for number, key in enumerate(keys)]

    def paged(after="", **filters):
        page = get(server, "/v1/reviews", "night", limit=2, after=after, **filters)
        return [ids.index(item["id"]) for item in page["data"]] + (
            paged(page["next"], **filters) if page["next"] else []
        )

    assert paged() == paged(status="open") == [0, 1, 3, 4, 5, 6]
    for number in (3, 0, 2, 6):
        decide(server, ids[number], "No.", key="admin-key")
    assert (paged(order="decided"), paged(status="open"), paged(status="open", profile="sales")) == (
        [6, 0, 3],
        [1, 4, 5],
        [4, 5],
    )


def test_a_key_keeps_its_items_when_it_gets_a_name_and_when_it_rotates(start, monkeypatch):
    with monkeypatch.context() as before:
        before.delenv("KNOWSVC_CONFIG")
        unnamed = queued(start(), key="app-key")
    path = Settings().config
    path.write_text(path.read_text() + 'old = {role = "app", secret_env = ["NEW", "OLD"]}')
    monkeypatch.setenv("OLD", "app-key")
    named = queued(start(), key="app-key")
    monkeypatch.setenv("NEW", "new-key")
    assert get(start(), f"/v1/reviews/{unnamed}", "new-key")["id"] == unnamed
    monkeypatch.delenv("OLD")
    server = start(api_keys="")
    assert [server.http("GET", f"/v1/reviews/{named}", key).status_code for key in ("new-key", "app-key")] == [200, 401]


def test_each_profile_has_its_own_room_audit_rate_and_webhooks(start, application, tmp_path, monkeypatch):
    with receiving() as own:
        extra = f'reuse = true\naudit_rate = 1\nwebhook_urls = ["{own.settings["webhook_urls"]}"]'
        profiles.configure(tmp_path, monkeypatch, profiles.CONFIG.replace("reuse = true", extra))
        server = start(**application.settings, max_open_reviews=1)
        support = item_for(server)
        assert ask(server, "More?", None, "helpdesk").json()["error"]["code"] == "queue_full"
        sales = item_for(server, key="shop", abstention=UNSURE)
        for key in ("helpdesk", "shop"):
            reply(server, key=key, abstention={"mode": "flag"})
        assert [item["profile"] for item in get(server, "/v1/reviews", kind="audit")["data"]] == ["support"]

        for review_id in (support, sales):
            decide(server, review_id, "No.", key="night")
        servers.wait_until(lambda: own.received and application.received)
        heard = [[json.loads(body)["data"]["id"] for body, _ in each.received] for each in (own, application)]
    assert heard == [[support], [sales]]


@pytest.mark.parametrize(
    ("key", "mode", "status"),
    [("helpdesk", "flag", 403), ("shop", "flag", 200), ("shop", "abstain", 403), ("plain", "abstain", 200)],
)
def test_only_a_named_key_whose_profile_withholds_is_kept_from_routes_with_no_verdict(key, mode, status):
    async def unjudged(scope, receive, send):
        try:
            require_verdict_free(scope)
            await Response()(scope, receive, send)
        except RequestError as error:
            await error_response(error)(scope, receive, send)

    client = TestClient(KeyGuard(unjudged, Settings(mode=mode, api_keys="plain"), None))
    assert client.post("/v1/completions", headers={"x-api-key": key}).status_code == status


def test_a_profile_with_a_phrasing_that_does_not_exist_stops_the_start(start, tmp_path, monkeypatch):
    profiles.configure(tmp_path, monkeypatch, '[profiles.blog]\nmode = "hedge"\nphrasing = "breezy"\n')
    with pytest.raises(KnowsvcError, match=r"toml: profiles.blog.phrasing: .*no 'breezy'"):
        start()
