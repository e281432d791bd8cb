"""`sentences` and mode `hedge`, with a real model."""

import pytest

from knowsvc.hedging.phrasing import Phrasings
from tests.support.chat import KNOWN, create, request, text_of, verdict
from tests.support.engines import on_one_engine

LONG = "Tell me three short facts about Paris."
ALWAYS = {"mode": "hedge", "min_confidence": 1}


def test_each_sentence_has_offsets_and_a_confidence_and_none_is_recorded(server):
    reply = create(server, LONG, {"sentences": True}, max_tokens=40)
    content, sentences = reply.choices[0].message.content, reply.choices[0].knowledge["sentences"]
    claims = [each["confidence"] for each in sentences if each["kind"] == "claim"]
    assert len(sentences) > 1 and len(set(claims)) == len(claims) > 0 and all(0 < each < 1 for each in claims)
    assert all(each["confidence"] is None for each in sentences if each["kind"] == "no_claim")
    assert all(content[each["start"] : each["end"]] == each["text"] for each in sentences)
    (recorded,) = server.http("GET", f"/v1/verdicts/{reply.id}").raise_for_status().json()["data"]
    assert recorded["confidence"] == reply.choices[0].knowledge["confidence"]
    assert "Paris" in content and "Paris" not in str(recorded)


@on_one_engine
def test_one_sentence_has_the_answers_confidence_and_a_withheld_one_shows_nothing(server):
    knowledge = verdict(server, KNOWN, {"sentences": True})
    assert [sentence["confidence"] for sentence in knowledge["sentences"]] == [pytest.approx(knowledge["confidence"])]
    assert "Paris" in knowledge["sentences"][0]["text"]
    assert "sentences" not in verdict(server)
    body = request(abstention={"mode": "abstain", "min_confidence": 1, "sentences": True})
    for stream in (False, True):
        text = server.http("POST", "/v1/chat/completions", json=body | {"stream": stream}).raise_for_status().text
        assert '"action":"abstained"' in text and '"error"' not in text
        assert "Paris" not in text


@on_one_engine
def test_an_unsure_answer_is_delivered_whole_after_a_hedge_and_a_sure_one_alone(server):
    sure = create(server, KNOWN, {"mode": "hedge", "min_confidence": 0}).choices[0]
    assert (sure.message.content, sure.knowledge["action"]) == ("The capital of France is Paris.", "answered")

    options = ALWAYS | {"phrasing": "cautious", "sentences": True}
    hedged = create(server, KNOWN, options, logprobs=True).choices[0]
    lead = "worth checking" if hedged.knowledge["confidence"] >= 0.9 else "not certain of this, so please verify it"
    assert hedged.message.content.endswith(f"{lead}: {sure.message.content}")
    assert (hedged.knowledge["action"], hedged.knowledge["knows"], hedged.logprobs) == ("hedged", False, None)
    assert [sentence["text"] for sentence in hedged.knowledge["sentences"]] == [hedged.message.content]

    chunks = list(create(server, KNOWN, options, stream=True))
    assert (text_of(chunks), chunks[-1].choices[0].knowledge["action"]) == (hedged.message.content, "hedged")


@on_one_engine
def test_a_rewrite_keeps_the_fact_whatever_the_model_makes_of_it(server):
    choice = create(server, KNOWN, ALWAYS | {"phrasing": "rewrite"}).choices[0]
    assert choice.knowledge["action"] == "hedged"
    assert "capital of France is" in choice.message.content and "Paris" in choice.message.content


@on_one_engine
def test_the_model_works_a_hedge_into_some_of_its_answers_and_changes_nothing_else(server):
    bands, rewritten = Phrasings()["rewrite"].band, []
    for country in ("France", "Italy", "Japan", "Peru"):
        question = f"What is the capital of {country}?"
        plain = create(server, question).choices[0].message.content
        choice = create(server, question, ALWAYS | {"phrasing": "rewrite"}).choices[0]
        band = bands(choice.knowledge["confidence"])
        if choice.message.content != f"{band.lead} {plain}":
            assert band.rewrite in choice.message.content.lower() and plain[1:-1] in choice.message.content
            rewritten.append(choice.message.content)
    assert rewritten


@on_one_engine
def test_an_unknown_phrasing_is_a_400(server):
    response = server.http("POST", "/v1/chat/completions", json=request(abstention=ALWAYS | {"phrasing": "bold"}))
    assert (response.status_code, response.json()["error"]["param"]) == (400, "abstention.phrasing")
