"""`eval --faithful`, on a tiny model that knows some facts and guesses the rest."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking.agreement import Entailment, Overlap, beliefs
from tests.support.tiny import tiny_tokenizer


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
