"""Simulated rows whose true chance of being right is known."""

import math
import random

from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.rows import Row

MODEL = ModelIdentity(name="acme/model", revision="abc", weights="w1", quantization=None, chat_template="t1")


def simulated_rows(count, seed=0, slope=2.0, samples=False):
    draw, rows = random.Random(seed), []
    for number in range(count):
        skill, luck = draw.gauss(0, 1), draw.gauss(0, 1) * samples
        signals = {"meta_log_odds": skill + draw.gauss(0, 1), "meta_mass": 0.9, "meta_yes": 0.5}
        signals |= dict.fromkeys(("mean_logprob", "token_mean_logprob"), min(0, skill / 2 - 2))
        signals["token_spelling_doubt"] = draw.random()
        signals |= {"agreement": luck, "lead_agreement": draw.random()} if samples else {}
        correct = draw.random() < 1 / (1 + math.exp(-slope * (skill + luck)))
        verdict = {"confidence": 0.5, "knows": True, "calibrated": False, "release": "base", "signals": signals}
        question = f"Question {seed}-{number}?"
        rows.append(Row(key=question, question=question, answers=["a"], answer="a", correct=correct, **verdict))
    return rows
