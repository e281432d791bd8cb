"""How often the gate passes a simulated candidate, by its true change in the final AUROC.

    python -m benchmarks.gate_errors [--runs 100]

Every candidate has a far better meta pass, so only the test of its final AUROC can refuse it.
"""

import argparse

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.rows import Row
from knowsvc.training.service import Trial
from trainer import gate

MODEL = ModelIdentity(name="simulated", revision=None, weights="", quantization=None, chat_template="")
AUROC, ACCURACY = 0.8, 0.35
# Each meta pass's separation of right from wrong, in deviations.
_UNTRAINED, _TRAINED = 0.1, 0.8


def pair(count: int, loss: float, seed: int, changed: float = 0.3) -> tuple[list[Row], list[Row]]:
    """The active release's rows and a candidate's, with `changed` of their answers' noise drawn anew.

    The meta pass is a blurred copy of the answer's signal, so that signal alone gives the best final AUROC.
    """
    draw = np.random.default_rng([seed, count])
    correct, noise = draw.random(count) < ACCURACY, draw.normal(size=count)
    other = np.where(draw.random(count) < changed, draw.normal(size=count), noise)

    def rows(auroc: float, noise: np.ndarray, meta_strength: float) -> list[Row]:
        strength = np.sqrt(2) * norm.ppf(auroc)
        answer, share = strength * (correct - 0.5) + noise, meta_strength / strength
        meta = share * answer + np.sqrt(1 - share**2) * draw.normal(size=count)
        return [
            _row(f"{seed} {at}?", *each) for at, each in enumerate(zip(correct.tolist(), answer, meta, strict=True))
        ]

    return rows(AUROC, noise, _UNTRAINED), rows(AUROC - loss, other, _TRAINED)


def _row(question: str, correct: bool, answer: float, meta: float) -> Row:
    signals = dict.fromkeys(("mean_logprob", "token_mean_logprob"), answer / 4 - 2)
    signals |= {"meta_log_odds": meta, "meta_yes": expit(meta)}
    verdict = {"confidence": 0.5, "knows": True, "calibrated": False, "release": "base", "signals": signals}
    return Row(key=question, question=question, answers=[], answer="", correct=correct, **verdict)


def main(runs: int) -> None:
    for count in (450, 2500):
        for loss in (gate.MARGIN, 0, -gate.MARGIN):
            trials = (Trial(*pair(count, loss, seed), MODEL, (), answers_trained=True) for seed in range(runs))
            passed = sum(gate.hold(trial).refusal is None for trial in trials)
            print(f"{count} questions, a true change of {-loss:+.2f}: {passed} of {runs} pass", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    main(parser.parse_args().runs)
