import numpy as np
import pytest
from scipy.special import expit

from knowsvc.evaluation.rows import Row


def _row(key, correct, confidence, **fields):
    defaults = {
        "question": f"Question {key}?",
        "answers": ["gold"],
        "answer": "gold" if correct else "lead",
        "knows": confidence is not None and confidence >= 0.5,
        "calibrated": True,
        "release": "base",
        "signals": {},
    }
    return Row(key=str(key), correct=correct, confidence=confidence, **defaults | fields)


def _simulate(rows, *, signal=1.5, bias=0.0, sets=(None,), **fields):
    """The confidence is the true chance of being right, plus `bias` in logits. Other scorers are noisier."""
    rng = np.random.default_rng(0)
    logit = signal * rng.normal(size=rows)
    correct = rng.random(rows) < expit(logit)
    meta, token = (expit(logit + rng.normal(1, noise, rows)) for noise in (3, 1.5))
    return [
        _row(
            index,
            bool(correct[index]),
            expit(logit[index] + bias),
            set=sets[index % len(sets)],
            signals={"meta_yes": meta[index], "mean_logprob": np.log(token[index])},
            **fields,
        )
        for index in range(rows)
    ]


@pytest.fixture(scope="session")
def row():
    return _row


@pytest.fixture(scope="session")
def simulate():
    return _simulate
