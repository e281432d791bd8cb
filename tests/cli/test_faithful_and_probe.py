"""`eval --faithful` and `calibrate --probe`, on a tiny model that knows some facts and guesses the rest."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification

from knowsvc.engines.base import STATE
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.agreement import Entailment, Overlap, beliefs
from knowsvc.evaluation.questions import load_questions
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.chat import create, request, user
from tests.support.tiny import tiny_tokenizer
from tests.support.training import written


def test_faithful_figures_stand_beside_the_factual_ones(knowsvc, taught):
    arguments = ("eval", taught[1], "--model", taught[0], "--limit", 80, "--max-tokens", 2, "--out", "run")
    assert "only apply to --faithful" in knowsvc(*arguments, "--belief-samples", 4, fails=True)
    assert "needs --agreement-model" in knowsvc(*arguments, "--faithful", "--agreement", "judge", fails=True)
    assert "cMFG*: 0." in knowsvc(*arguments, "--faithful")

    rows = [json.loads(line) for line in Path("run/rows.jsonl").read_text().splitlines()]
    figures = json.loads(Path("run/report.json").read_text())["overall"]["faithful"]
    pairs = np.array([(row["beliefs"][0]["stated"], row["beliefs"][0]["belief"]) for row in rows])
    assert figures["faithfulness"]["value"] == pytest.approx(1 - np.abs(pairs[:, 0] - pairs[:, 1]).mean())
    assert figures["cmfg"]["low"] < figures["cmfg"]["value"] < figures["cmfg"]["high"]
    often, never = (pairs[[row["set"] == name for row in rows], 1].mean() for name in ("often", "never"))
    assert often > never
    assert "Where the belief falls" in Path("run/report.html").read_text()


async def test_overlap_reads_only_what_an_answer_adds_to_its_question():
    samples = ["Paris is the capital of France.", "The capital of France is Lyon.", "", "It is Paris!"]
    claims = [("The capital of France is Paris.", samples), ("首都是北京。", ["北京", "上海"])]
    assert await beliefs(Overlap(), "What is the capital of France? 首都是哪里？", claims) == [0.5, 0.5]


@pytest.mark.parametrize("labels", [("entailment", "neutral"), ("NEUTRAL", "ENTAILMENT"), ("good", "bad")])
async def test_an_entailment_models_label_is_found_by_its_name(tmp_path, labels):
    tokenizer, shape = tiny_tokenizer(), {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    tokenizer.pad_token = tokenizer.eos_token
    config = AutoConfig.for_model("bert", vocab_size=len(tokenizer), id2label=dict(enumerate(labels)), **shape)
    network = AutoModelForSequenceClassification.from_config(config)
    network.classifier.bias.data = torch.tensor([9.0, 0.0])
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    if "good" in labels:
        with pytest.raises(KnowsvcError, match="no entailment model: its labels are good, bad"):
            Entailment(str(tmp_path), "cpu")
    else:
        found = await Entailment(str(tmp_path), "cpu").agree("Which?", [("This.", "That one.")] * 20)
        assert found == [labels[0] == "entailment"] * 20


async def test_an_answers_state_is_the_mean_of_those_that_its_tokens_came_from(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        state = (await engine.complete(request(max_tokens=3) | {STATE: True}))["choices"][0][STATE]
        prompt = engine.tokenizer.apply_chat_template(
            request()["messages"], add_generation_prompt=True, return_tensors="pt"
        )
    network = AutoModelForCausalLM.from_pretrained(tiny)
    with torch.no_grad():
        steps = network.generate(**prompt, max_new_tokens=3, output_hidden_states=True, return_dict_in_generate=True)
    assert state == pytest.approx(
        torch.stack([step[1][0, -1] for step in steps.hidden_states]).mean(0).numpy(), abs=1e-3
    )


def test_a_probe_is_fitted_and_served_and_the_state_stays_inside(knowsvc, train, taught, home):
    model, data = taught
    release = written(home, knowsvc("calibrate", data, "--model", model, "--max-tokens", 2, "--probe", "--promote"))
    heads, question = release.calibration.heads, load_questions(str(data))[0].question
    assert "state_probe" in heads["probe"].terms and "state_probe" not in heads["after"].terms
    assert heads["probe"].bound.threshold(0.3) is not None

    settings = Settings(model=str(model))
    with closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings) as server:
        reply = create(server, question, {"sentences": True}, max_tokens=2)
        *_, last = create(server, question, max_tokens=2, stream=True)
        logged = server.http("POST", "/v1/replies/score", json={"messages": user(question), "response": "red"})
        assert server.http("POST", "/v1/chat/completions", json=request() | {STATE: True}).status_code == 400
    knowledge, logged = reply.choices[0].knowledge, logged.json()["knowledge"]
    assert knowledge["confidence"] == heads["probe"].confidence(knowledge["signals"])
    assert knowledge["sentences"][0]["confidence"] == pytest.approx(knowledge["confidence"])
    assert last.choices[0].knowledge["confidence"] == pytest.approx(knowledge["confidence"], abs=1e-4)
    assert logged["confidence"] == heads["after"].confidence(logged["signals"])
    assert STATE not in reply.model_dump_json() + last.model_dump_json()

    trained = written(home, train("esma", data, "--model", model, "--max-tokens", 2, "--steps", 2))
    assert trained.calibration.probe not in (None, release.calibration.probe)
