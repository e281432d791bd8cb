"""Hidden states, and the probe that reads them, on each engine that has them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsvc.chat.states import STATES
from knowsvc.core.recording import RecordedAnswer
from knowsvc.evaluation.questions import load_questions
from tests.support.chat import create, request, user
from tests.support.training import written


def mean_state(model, question, tokens):
    prompt = AutoTokenizer.from_pretrained(model).apply_chat_template(
        user(question), add_generation_prompt=True, return_tensors="pt"
    )
    with torch.no_grad():
        steps = AutoModelForCausalLM.from_pretrained(model).generate(
            **prompt, max_new_tokens=tokens, output_hidden_states=True, return_dict_in_generate=True
        )
    return pytest.approx(
        torch.stack([step[1][0, -1] for step in steps.hidden_states]).mean(0).tolist(), rel=1e-3, abs=1e-3
    )


def recorded(server, question, **fields):
    response = server.http("POST", "/internal/recordings", json=request(question, **fields))
    return RecordedAnswer.from_wire(response.raise_for_status().json()).evidence.draft


def state_of(draft):
    return draft.states.mean(0)[0].tolist()


def test_an_answers_state_is_the_mean_of_those_that_its_tokens_came_from(shared, taught):
    questions = [each.question for each in load_questions(str(taught[1]))[:4]]
    # The last has a prompt of several steps.
    cases = list(zip([*questions, questions[0] * 30], [1, 2, 3, 12, 3], strict=True))
    with ThreadPoolExecutor(len(cases)) as pool:
        replies = pool.map(lambda case: recorded(shared, case[0], max_tokens=case[1]), cases)
    for case, draft in zip(cases, replies, strict=True):
        assert state_of(draft) == mean_state(shared.model, *case)

    stop = recorded(shared, questions[0], max_tokens=1).content
    assert state_of(recorded(shared, questions[0], stop=stop)) == mean_state(shared.model, questions[0], 1)


def check_each_choice_has_its_own_state(shared):
    def probed_values(**fields):
        reply = create(shared, "What?", temperature=2, max_tokens=3, **fields)
        return [choice.knowledge["signals"].get("state_probe") for choice in reply.choices]

    several = probed_values(n=6, seed=0)
    assert several == pytest.approx([probed_values(seed=index)[0] for index in range(6)], abs=1e-3)
    assert len({round(value, 3) for value in several if value is not None}) > 1


def test_a_probe_is_fitted_and_served_and_the_state_stays_inside(knowsvc, shared, taught):
    printed = knowsvc("calibrate", taught[1], "--max-tokens", 2, "--limit", 300, "--probe", "--promote")
    probed = written(shared.home, printed)
    heads, question = probed.calibration.heads, load_questions(str(taught[1]))[0].question
    assert "state_probe" in heads["probe"].terms and "state_probe" not in heads["after"].terms
    assert heads["probe"].bound.threshold(0.3) is not None

    reply = create(shared, question, {"sentences": True}, max_tokens=2)
    *_, last = create(shared, question, max_tokens=2, stream=True)
    logged = shared.http("POST", "/v1/replies/score", json={"messages": user(question), "response": "red"})
    assert shared.http("POST", "/v1/chat/completions", json=request() | {STATES: True}).status_code == 400
    knowledge, logged = reply.choices[0].knowledge, logged.json()["knowledge"]
    assert knowledge["confidence"] == heads["probe"].confidence(knowledge["signals"])
    assert knowledge["sentences"][0]["confidence"] == pytest.approx(knowledge["confidence"])
    assert last.choices[0].knowledge["confidence"] == pytest.approx(knowledge["confidence"], abs=1e-4)
    assert logged["confidence"] == heads["probe"].confidence(logged["signals"])
    assert STATES not in reply.model_dump_json() + last.model_dump_json()
    check_each_choice_has_its_own_state(shared)


def test_a_trainer_fits_a_new_probe_for_its_candidate(knowsvc, train, taught, home):
    options = (taught[1], "--model", taught[0], "--max-tokens", 2, "--limit", 450)
    release = written(home, knowsvc("calibrate", *options, "--probe", "--promote"))
    trained = written(home, train("esma", *options, "--steps", 2))
    assert trained.calibration.probes not in ({}, release.calibration.probes)
