import math
import random

import pytest

from knowsvc.errors import DataError
from tests.support.rows import MODEL, simulated_rows
from trainer import gate


def with_meta(rows, strength, seed=0, offset=0.0):
    """The rows with a meta pass that knows `strength` about the outcome."""
    draw, changed = random.Random(f"meta {seed}"), []
    for row in rows:
        log_odds = strength * (row.correct - 0.5) + draw.gauss(0, 1) + offset
        signals = row.signals | {"meta_log_odds": log_odds, "meta_yes": 1 / (1 + math.exp(-log_odds))}
        changed.append(row.model_copy(update={"signals": signals}))
    return changed


def hold(rival, rows):
    return gate.hold(rival, rows, MODEL, (), answers_trained=True)


ROWS = simulated_rows(1500, slope=1)


def test_a_better_meta_pass_passes():
    ruling = hold(with_meta(ROWS, 0.1), with_meta(ROWS, 0.8, seed=1))
    assert ruling.refusal is None
    assert ruling.evaluation({})["gate"]["comparison"]["difference"]["scorers"]["meta"]["auroc"]["value"] > 0.1


def test_the_same_model_does_not_pass_by_being_calibrated_anew():
    rows = with_meta(ROWS, 0.5)
    assert "no gain is shown" in hold(rows, rows).refusal


def test_a_useless_candidate_seldom_passes():
    rows = ROWS[:400]
    passes = [hold(with_meta(rows, 0.3, seed), with_meta(rows, 0.3, -1 - seed)).refusal is None for seed in range(6)]
    assert sum(passes) <= 1


@pytest.mark.parametrize("offset", [-4, 4])
def test_a_meta_pass_that_ranks_well_but_always_says_one_word_is_refused(offset):
    assert "has collapsed" in hold(with_meta(ROWS, 0), with_meta(ROWS, 1, offset=offset)).refusal


def test_a_candidate_that_forgot_answers_is_refused():
    forgetful = [row.model_copy(update={"correct": row.correct and n % 5 > 0}) for n, row in enumerate(ROWS)]
    assert "accuracy is worse" in hold(with_meta(ROWS, 0), with_meta(forgetful, 2)).refusal


def test_a_candidate_whose_answers_tell_less_is_refused():
    flat = [row.model_copy(update={"signals": row.signals | {"mean_logprob": -1.0}}) for row in with_meta(ROWS, 0.4)]
    assert "the final AUROC is worse" in hold(with_meta(ROWS, 0), flat).refusal


def test_too_few_questions_are_named():
    with pytest.raises(DataError, match="about 400 questions"):
        gate.check_enough([row.question for row in ROWS[:150]])
