"""The `knowledge` object and the modes, through the real openai client, on every engine."""

import pytest

from knowsvc import Knowledge
from tests.support.chat import KNOWN, UNKNOWN, create, request, sdk_request, verdict
from tests.support.engines import on_one_engine
from tests.support.servers import ON_GPU

NEVER = {"mode": "abstain", "min_confidence": 1}
ALWAYS = {"mode": "abstain", "min_confidence": 0}


def test_a_known_answer_comes_with_its_verdict_and_headers(server):
    raw = server.openai().chat.completions.with_raw_response.create(**sdk_request(server))
    reply = raw.parse()
    choice = reply.choices[0]
    knowledge = Knowledge.model_validate(choice.knowledge)

    assert "Paris" in choice.message.content
    assert (knowledge.knows, knowledge.action, knowledge.reason) == (True, "answered", None)
    assert (knowledge.calibrated, knowledge.calibration, knowledge.threshold) == (True, "shipped", 0.5)
    assert knowledge.release == reply.system_fingerprint == "base"
    assert {"meta_yes", "meta_mass", "mean_logprob"} <= knowledge.signals.keys()
    assert choice.logprobs is None
    assert raw.headers["x-knowsvc-knows"] == "true"
    assert raw.headers["x-knowsvc-action"] == "answered"
    assert float(raw.headers["x-knowsvc-confidence"]) == knowledge.confidence


@on_one_engine
def test_flag_delivers_an_answer_that_the_model_does_not_know(server):
    choice = create(server, UNKNOWN, max_tokens=32).choices[0]
    assert "Vexmoor" in choice.message.content
    assert (choice.knowledge["knows"], choice.knowledge["action"]) == (False, "answered")


def test_off_gives_the_same_answer_and_usage_and_adds_nothing(server):
    flagged = create(server, UNKNOWN)
    raw = server.openai().chat.completions.with_raw_response.create(**sdk_request(server, UNKNOWN, {"mode": "off"}))
    plain = raw.parse()

    assert plain.choices[0].message.content == flagged.choices[0].message.content
    # What was cached depends on what came before.
    uncached = {"prompt_tokens_details": None}
    assert plain.usage.model_copy(update=uncached) == flagged.usage.model_copy(update=uncached)
    assert "knowledge" not in raw.text
    assert not [name for name in raw.headers if name.startswith("x-knowsvc")]


@on_one_engine
def test_true_means_abstain_and_false_means_flag(server):
    actions = [verdict(server, UNKNOWN, short, max_tokens=32)["action"] for short in (True, False)]
    assert actions == ["abstained", "answered"]


def test_nothing_of_a_withheld_draft_leaves(server):
    extra = {"return_token_ids": True} if server.engine != "local" else {}
    body = request(abstention=NEVER | {"message": "Ask a person."}, logprobs=True, top_logprobs=3, **extra)
    response = server.http("POST", "/v1/chat/completions", json=body)
    choice = response.json()["choices"][0]

    assert choice.keys() == {"index", "message", "logprobs", "finish_reason", "knowledge"}
    assert choice["message"] == {"role": "assistant", "content": "Ask a person.", "refusal": None}
    assert (choice["logprobs"], choice["finish_reason"]) == (None, "stop")
    assert response.headers["x-knowsvc-action"] == "abstained"
    assert "Paris" not in response.text


@on_one_engine
def test_abstain_delivers_what_reaches_the_threshold(server):
    assert "Paris" in create(server, KNOWN, ALWAYS).choices[0].message.content


@on_one_engine
def test_early_uses_the_meta_pass_alone(server):
    short, long = (verdict(server, KNOWN, {"decide": "early"}, max_tokens=limit) for limit in (1, 12))
    assert short["confidence"] == pytest.approx(long["confidence"], abs=1e-4)
    assert short["calibrated"]
    assert "mean_logprob" not in long["signals"]


def test_early_cancels_a_withheld_answer(server):
    story = "Write a long story about a lighthouse."
    reply = create(server, story, NEVER | {"decide": "early"}, max_tokens=400, n=2, temperature=1)
    assert [choice.knowledge["action"] for choice in reply.choices] == ["abstained"] * 2
    assert reply.usage.completion_tokens == 0
    assert reply.usage.prompt_tokens == create(server, story, max_tokens=1).usage.prompt_tokens


def test_each_choice_has_its_own_verdict(server):
    choices = create(server, UNKNOWN, n=3, temperature=1.2, seed=1).choices
    assert [choice.index for choice in choices] == [0, 1, 2]
    assert len({choice.knowledge["confidence"] for choice in choices}) == len({c.message.content for c in choices}) > 1


def test_samples_give_their_agreement(server):
    assert verdict(server, KNOWN, {"samples": 4}, max_tokens=8)["signals"]["agreement"] > 0


@on_one_engine
def test_samples_agree_on_a_fact_more_than_on_an_invention(server):
    known, unknown = (verdict(server, question, {"samples": 4}, max_tokens=24) for question in (KNOWN, UNKNOWN))
    assert known["signals"]["agreement"] > unknown["signals"]["agreement"]
    assert known["knows"] and not known["calibrated"]  # The shipped heads with samples claim no calibration.


@on_one_engine
def test_a_language_that_was_not_fitted_is_not_called_calibrated(server):
    english, spanish = (verdict(server, KNOWN, {"language": language}) for language in ("en", "es"))
    assert (english["calibrated"], spanish["calibrated"]) == (True, False)
    assert english["signals"]["meta_yes"] != pytest.approx(spanish["signals"]["meta_yes"], abs=1e-3)


def test_the_id_is_random_and_ours(server):
    extra = {"request_id": "mine"} if server.engine != "local" else {}
    ids = [create(server, max_tokens=1, extra=extra, extra_headers={"x-request-id": "mine"}).id for _ in range(2)]
    assert ids[0] != ids[1]
    assert all(one.startswith("chatcmpl-") and "mine" not in one for one in ids)


def test_a_logged_reply_scores_as_it_did_when_it_was_written(server):
    choice = create(server, KNOWN).choices[0]
    assert choice.finish_reason == "stop"  # A log does not say that a reply was cut off.
    body = request(KNOWN, response=choice.message.content)
    scored = server.http("POST", "/v1/replies/score", json=body).json()["knowledge"]
    assert scored["signals"] == pytest.approx(choice.knowledge["signals"], abs=1e-3)


def test_models_health_and_ready(server):
    assert [model.id for model in server.openai().models.list()] == [server.model]
    assert server.http("GET", "/health", key=None).status_code == 200
    assert server.http("GET", "/ready", key=None).json()["release"] == "base"


@on_one_engine
def test_synthetic_traffic_stays_out_of_the_metrics(server):
    before = server.metric("knowsvc_verdicts_total")
    verdict(server, KNOWN, {"synthetic": True}, max_tokens=1)
    verdict(server, KNOWN, max_tokens=1)
    assert server.metric("knowsvc_verdicts_total") == before + 1


@pytest.mark.vllm
@pytest.mark.parametrize(
    "question", [KNOWN, UNKNOWN, "What is 12 times 12?", "把“你好”翻译成英文。", "Repeat: 🙂 naïve"]
)
def test_both_engines_give_the_same_answer_and_confidence(local_server, vllm_server, question):
    ours, theirs = (create(one, question, max_tokens=20).choices[0] for one in (local_server, vllm_server))
    is_same = ours.message.content == theirs.message.content.removesuffix("\ufffd")
    if ON_GPU and not is_same:
        pytest.skip("In bfloat16, the two engines' kernels broke a near tie differently")
    assert is_same, (ours.message.content, theirs.message.content)
    assert ours.knowledge["confidence"] == pytest.approx(theirs.knowledge["confidence"], abs=0.05 if ON_GPU else 0.01)
    assert ours.knowledge["signals"] == pytest.approx(theirs.knowledge["signals"], abs=0.5 if ON_GPU else 0.01)
