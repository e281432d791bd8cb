"""From the application to a person and back, on each real engine."""

import pytest

from tests.support.chat import KNOWN, create, text_of, user
from tests.support.engines import on_each_app, on_one_engine
from tests.support.reviewing import UNSURE, act, feedback, get


@pytest.mark.parametrize("stream", [False, True])
@on_each_app
def test_an_unsure_answer_goes_to_a_person_and_theirs_comes_back(server, stream):
    reply = create(server, KNOWN, UNSURE, stream=stream)
    *_, last = parts = list(reply) if stream else [reply]
    knowledge = last.choices[0].knowledge
    said = text_of(parts) if stream else reply.choices[0].message.content
    path = f"/v1/reviews/{knowledge['review_id']}"

    assert (knowledge["action"], "a person" in said, "Paris" in said) == ("sent_to_review", True, False)
    assert "Paris" not in str(get(server, path, "app-key"))
    item = get(server, path)
    sentences = item["knowledge"].pop("sentences")
    assert (item["messages"], item["kind"], item["knowledge"]) == (user(KNOWN), "review", knowledge)
    assert sentences and all(item["draft"][each["start"] : each["end"]] == each["text"] for each in sentences)
    act(server, item["id"], "resolve", correct=True).raise_for_status()
    assert "Paris" in get(server, path, "app-key", wait=30)["answer"]


@on_one_engine
def test_a_sure_answer_is_delivered_and_takes_feedback_at_once(server):
    reply = create(server, KNOWN, {"mode": "review", "min_confidence": 0})
    assert feedback(server, reply.id, correct=True).json()["source"] == "feedback"
    assert get(server, f"/v1/verdicts/{reply.id}", "app-key")["data"] == [reply.choices[0].knowledge]
    assert (reply.choices[0].knowledge["review_id"], "Paris" in reply.choices[0].message.content) == (None, True)


@on_each_app
def test_the_page_needs_no_key_and_the_log_holds_no_prompt_or_key(server):
    create(server, "What is the word quixotry?", UNSURE)
    assert "default-src 'self'" in server.http("GET", "/review", None).headers["content-security-policy"]
    assert "/v1/chat/completions" in server.log.read_text()
    assert not any(secret in server.log.read_text() for secret in ("quixotry", "app-key", "reviewer-key"))
