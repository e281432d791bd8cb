"""Requests with an Idempotency-Key, on each database."""

import pytest

from tests.support.chat import user
from tests.support.reviewing import act, ask, get, queued

pytestmark = pytest.mark.usefixtures("database_url")

KEY = {"idempotency-key": "order-7"}
SURE = {"mode": "review", "min_confidence": 0}


@pytest.mark.parametrize("stream", [False, True])
def test_a_retry_gets_the_same_item_however_sure_the_model_now_is(start, stream):
    server = start()
    review_id = queued(server, headers=KEY)
    draft = act(server, review_id, "resolve", correct=False, answer="Paris").json()["draft"]
    assert '"answered"' in ask(server, abstention=SURE, stream=stream).text

    retry = ask(server, abstention=SURE, headers=KEY, stream=stream, metadata={"try": "2"}, temperature=0.0)
    assert f'"review_id":"{review_id}"' in retry.text and '"action":"sent_to_review"' in retry.text
    assert '"knows":false' in retry.text and f'"content":"{draft}"' not in retry.text
    assert [item["id"] for item in get(server, "/v1/reviews")["data"]] == [review_id]


def test_a_key_is_refused_for_any_other_request_before_the_model_runs(start):
    server = start()
    queued(server, headers=KEY)
    for other in (
        {"user": "bob"},
        {"safety_identifier": "bob"},
        {"documents": [{"text": "It is Lyon."}]},
        {"user": "bob", "documents": [{"text": "It is Lyon."}]},
        {"response_format": {"type": "json_object"}},
        {"cache_salt": "another tenant"},
        {"question": "And of Spain?", "abstention": SURE, "stream": True},
    ):
        refused = ask(server, headers=KEY, **other)
        assert (refused.status_code, refused.json()["error"]["code"]) == (409, "idempotency_key_reused"), other


def test_an_escalations_key_is_refused_for_another_draft_or_user(start):
    server, body = start(), {"messages": user("Why?"), "draft": "So."}
    sent = [
        server.http("POST", "/v1/reviews", "app-key", KEY, json=body | other).status_code
        for other in ({}, {}, {"draft": "No."}, {"user": "bob"})
    ]
    assert sent == [200, 200, 409, 409]
