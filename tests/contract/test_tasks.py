"""Tasks, small talk and sources, with the shipped calibration of a real model."""

import pytest

from tests.support.chat import KNOWN, create, request, user, verdict
from tests.support.engines import on_one_engine

ARTICLE = "Bikes can be rented at the north gate from 9 am. Helmets are included. Every bike must be back by sunset."
ASKED = "Where can I rent a bike?"


def scored(server, question, response, **options):
    body = question if isinstance(question, dict) else {"messages": user(question)}
    body = body | {"response": response, "abstention": options}
    return server.http("POST", "/v1/replies/score", key="app-key", json=body).raise_for_status().json()["knowledge"]


@on_one_engine
@pytest.mark.parametrize(
    ("question", "task", "origin"),
    [
        (KNOWN, "recall", "shipped"),
        (f"{ARTICLE}\n\n{ASKED}", "grounded", None),
        ("Which of these is a fruit?\n\nA. a hammer\nB. a pear\nC. a sock", "choice", None),
        ("What is 3 + 4?", "reasoning", None),
    ],
)
def test_each_task_is_named_and_calibrated_only_where_the_shipped_fit_says_so(server, question, task, origin):
    """This model's has no heads for passages, and those for options and sums are not known to be calibrated."""
    knowledge = verdict(server, question)
    assert (knowledge["task"], knowledge["calibrated"], knowledge["calibration"]) == (task, bool(origin), origin)
    assert "state_probe" in knowledge["signals"]
    assert f'task="{task}"' in server.http("GET", "/metrics").text


@on_one_engine
def test_a_named_task_replaces_the_detected_one(server):
    assert verdict(server, abstention={"task": "reasoning"})["task"] == "reasoning"
    prose = verdict(server, abstention={"task": "fields"})
    assert (prose["task"], prose["knows"], prose["reason"]) == ("fields", False, "incomplete")


@on_one_engine
@pytest.mark.parametrize("mode", ["flag", "abstain", "review", "hedge"])
def test_a_greeting_is_delivered_in_every_mode(server, mode):
    plain = create(server, "Hi there!", {"mode": "off"}).choices[0].message.content
    choice = create(server, "Hi there!", {"mode": mode, "min_confidence": 0.99}).choices[0]
    expected = {"task": "chat", "reason": "no_claim", "knows": None, "confidence": None, "action": "answered"}
    assert choice.message.content == plain
    assert choice.knowledge.items() >= expected.items()


@on_one_engine
@pytest.mark.parametrize("strict", [{"min_confidence": 1}, {"decide": "early"}])
def test_some_options_have_even_a_greeting_scored(server, strict):
    assert verdict(server, "Hi there!", strict)["confidence"] is not None


@on_one_engine
@pytest.mark.parametrize(
    ("question", "response"),
    [
        ("Cheers, that helps! Do I pay for shipping?", "You're welcome! No, shipping is free."),
        ("Sing me the opening hours", "We open when the clock strikes eight,\nso come along, and don't be late."),
        ("Good morning", "Good morning! Your parcel has left Rotterdam."),
    ],
)
def test_no_wording_of_a_request_gets_a_claim_through_unscored(server, question, response):
    assert scored(server, question, response)["confidence"] is not None


@on_one_engine
def test_even_without_the_reader_an_invented_sentence_weighs_its_reply_down(server):
    question, right = f"{ARTICLE}\n\n{ASKED}", "Bikes can be rented at the north gate."
    knowledge = scored(server, question, f"{right} The deposit is 40 euros.", sentences=True)
    copied, invented = (each["confidence"] for each in knowledge["sentences"])
    assert knowledge["task"] == "grounded"
    assert knowledge["confidence"] <= invented < copied - 0.3


@on_one_engine
def test_a_right_answer_stays_known_with_markup_or_a_courtesy_and_a_wrong_one_is_not(server):
    def confidence(response):
        return scored(server, "What is the capital of Germany?", response)["confidence"]

    plain = confidence("The capital of Germany is Berlin.")
    for marked in ("The capital of Germany is **Berlin**.", "The capital of Germany is Berlin [2]."):
        assert confidence(marked) > 0.5
    assert confidence("The capital of Germany is Berlin. Anything else I can help with?") == pytest.approx(
        plain, abs=0.1
    )
    for wrong in ("The capital of Germany is Vienna.", "The capital of Germany is", "What is the capital of Germany?"):
        assert confidence(wrong) < plain - 0.4


@on_one_engine
def test_a_logged_reply_that_declines_is_read_in_any_language(server):
    knowledge = scored(server, "Wer hat diese Brücke gebaut?", "Es tut mir leid, das kann ich Ihnen nicht sagen.")
    assert knowledge["reason"] == "model_declined"


@on_one_engine
def test_a_doubt_beside_a_name_is_an_answer(server):
    knowledge = scored(server, "Who painted it?", "As an assistant I would guess Vermeer, but I do not know.")
    assert knowledge["reason"] is None and knowledge["confidence"] > 0


@on_one_engine
def test_without_the_meta_pass_a_head_of_its_own_serves(server):
    passes = 'knowsvc_pass_seconds_count{pass="meta"}'
    usual = verdict(server)
    before, alone = server.metric(passes), verdict(server, abstention={"meta": False})
    assert server.metric(passes) == before > 0
    assert alone["calibrated"] and "meta_yes" not in alone["signals"]
    assert alone["confidence"] == pytest.approx(usual["confidence"], abs=0.2)


def test_the_check_pass_runs_only_where_it_gained_or_is_asked_for(server):
    usual, checked = verdict(server), verdict(server, abstention={"check": True})
    assert ("state_probe" in usual["signals"]) == (server.engine != "remote")
    assert "check_yes" not in usual["signals"] and 0 < checked["signals"]["check_yes"] < 1
    assert checked["confidence"] == pytest.approx(usual["confidence"], abs=1e-3)


@on_one_engine
def test_an_application_may_score_a_reply_but_not_pick_the_release(server):
    body = request(response="Paris", abstention={"release": "base"})
    assert [
        server.http("POST", "/v1/replies/score", key=key, json=body).status_code for key in ("app-key", "admin-key")
    ] == [403, 200]
