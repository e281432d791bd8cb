"""Fits on simulated rows, whose true chance of being right is known."""

import math
import random

import numpy as np
import pytest

from knowsvc import Abstention
from knowsvc.calibration.examples import PooledStates
from knowsvc.calibration.policy import Policy
from knowsvc.calibration.prior import prior_head
from knowsvc.evaluation.calibrating import calibrate, rejudge
from knowsvc.evaluation.fitting import fit
from knowsvc.evaluation.rows import ClaimSignals
from knowsvc.signals import SOURCES
from knowsvc.signals.base import Offer
from knowsvc.signals.states import POOLS
from tests.support.rows import MODEL, simulated_rows

DIRECTIONS = {name: direction for source in SOURCES for name, direction in source.directions.items()}


def rows_of(task, count=300, seed=0, further=lambda row, draw: {}):
    draw = random.Random(seed)

    def changed(row):
        signals = {"claim_mean_logprob": row.signals["mean_logprob"], "claim_max_tail_mass": draw.random()}
        signals |= {name: row.signals[name] for name in ("meta_log_odds", "meta_mass")} | further(row, draw)
        return row.model_copy(update={"task": task, "signals": signals})

    return list(map(changed, simulated_rows(count, f"{task} {seed}")))


def policy(calibration, task, **options):
    return Policy.choose(Offer(Abstention(mode="flag", **options), task), "r", calibration, 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_no_weight_points_against_its_signals_meaning(seed):
    def misleading(row, draw):
        twin = row.signals["mean_logprob"] + draw.gauss(0, 0.01)
        return {"claim_min_logprob": twin, "claim_regret": row.correct + draw.gauss(0, 1)}

    calibration, _ = fit(rows_of("recall", seed=seed, further=misleading), MODEL, "own")
    terms = [(name, term.weight) for head in calibration.heads.values() for name, term in head.terms.items()]
    assert all(weight * DIRECTIONS[name] >= 0 for name, weight in terms)
    assert "claim_regret" not in dict(terms) and {"claim_mean_logprob", "claim_min_logprob"} & dict(terms).keys()


def test_only_a_task_that_was_fitted_is_calibrated_or_certified():
    calibration = calibrate([*rows_of("recall", 600), *rows_of("choice", 12)], MODEL, None).calibration
    prior = prior_head("choice", ["claim"])
    signals = dict.fromkeys(prior.terms, 0.0) | rows_of("choice", 1)[0].signals
    fitted, other = (policy(calibration, task, max_risk=0.3).judge(signals) for task in ("recall", "choice"))
    assert (fitted.calibrated, fitted.calibration, fitted.reason) == (True, "own", None)
    assert (other.calibrated, other.calibration, other.reason) == (False, None, "risk_not_certified")
    assert other.confidence == prior.confidence(signals)


def test_tasks_with_too_few_rows_each_are_fitted_together():
    calibration, _ = fit([*rows_of("choice", 40), *rows_of("reasoning", 40)], MODEL, "own")
    assert [policy(calibration, task).origin for task in ("choice", "reasoning", "recall")] == ["own", "own", None]


def test_an_own_fit_keeps_the_shipped_heads_of_other_tasks():
    shipped, _ = fit([*rows_of("recall"), *rows_of("choice")], MODEL, "shipped")
    own = calibrate(rows_of("recall", seed=1), MODEL, shipped).calibration
    assert [policy(own, task).origin for task in ("recall", "choice")] == ["own", "shipped"]
    assert policy(own, "choice").head.terms == policy(shipped, "choice").head.terms
    assert policy(own, "choice", max_risk=0.5).threshold is None


@pytest.mark.parametrize("tells", [False, True])
def test_the_check_pass_is_turned_on_only_where_it_gains(tells):
    def checked(row, draw):
        return {"check_log_odds": 2 * tells * row.correct + draw.gauss(0, 1), "check_mass": draw.random()}

    calibration, _ = fit(rows_of("recall", further=checked), MODEL, "own")
    runs = [{each.name for each in policy(calibration, "recall", **o).sources} for o in ({}, {"meta": False})]
    assert ["check" in names for names in runs] == [tells, False]


def test_a_probe_reads_the_depth_that_tells_and_its_head_does_not_flatter():
    draw = np.random.default_rng(0)

    def with_states(row):
        pooled = {pool: draw.normal(size=(3, 64)) for pool in POOLS if pool != "check"}
        pooled["claim"][1, :16] += 0.6 * row.correct
        return row.model_copy(update={"states": PooledStates.pack(pooled, (2, 3, 4), 4)})

    calibration, _ = fit(list(map(with_states, rows_of("recall"))), MODEL, "own")
    assert {each.depth for each in calibration.probes["recall"].pools.values()} == {3}

    def log_loss(rows):
        return -sum(math.log(each.confidence if each.correct else 1 - each.confidence) for each in rows) / len(rows)

    fresh = rows_of("recall", 600, seed=1)
    assert log_loss(rejudge(list(map(with_states, fresh)), calibration)) < log_loss(rejudge(fresh, calibration)) - 0.04


def test_a_row_is_as_sure_as_its_weakest_claim():
    calibration, rows = fit(rows_of("grounded"), MODEL, "own")
    weak, strong = (pick(rejudge(rows, calibration), key=lambda row: row.confidence) for pick in (min, max))
    both = strong.model_copy(update={"further_claims": [ClaimSignals(signals=weak.signals)]})
    assert rejudge([both], calibration)[0].confidence == weak.confidence < strong.confidence
