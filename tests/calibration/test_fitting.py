"""Fits on simulated rows, whose true chance of being right is known."""

import math
import random

import numpy as np
import pytest

from knowsvc import Abstention
from knowsvc.calibration import prior
from knowsvc.calibration.examples import PooledStates
from knowsvc.calibration.heads import best_head
from knowsvc.calibration.joining import USUAL_EXPONENT
from knowsvc.calibration.policy import Policy
from knowsvc.evaluation.calibrating.candidate import calibrate
from knowsvc.evaluation.calibrating.fitting import fit
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.rows import ClaimRow
from knowsvc.signals import SOURCES
from knowsvc.signals.base import Offer
from knowsvc.signals.states import HiddenStates
from tests.support.rows import MODEL, simulated_rows

DIRECTIONS = {name: direction for source in SOURCES for name, direction in source.directions.items()}


def rows_of(task, count=300, seed=0, further=lambda row, draw: {}):
    draw = random.Random(seed)

    def changed(row):
        return row.model_copy(update={"task": task, "signals": row.signals | further(row, draw)})

    return list(map(changed, simulated_rows(count, f"{task} {seed}")))


def policy(calibration, task, **options):
    return Policy(Offer(Abstention(mode="flag", **options), task), "r", calibration, 0.5)


@pytest.mark.parametrize("seed", range(3))
def test_no_weight_points_against_its_signals_meaning(seed):
    def misleading(row, draw):
        twin = row.signals["mean_logprob"] + draw.gauss(0, 0.01)
        return {"token_min_logprob": twin, "token_regret": row.correct + draw.gauss(0, 1)}

    calibration, _ = fit(rows_of("recall", seed=seed, further=misleading), MODEL, "own")
    terms = [(name, term.weight) for head in calibration.heads.values() for name, term in head.terms.items()]
    assert all(weight * DIRECTIONS[name] >= 0 for name, weight in terms)
    assert "token_regret" not in dict(terms) and {"token_mean_logprob", "token_min_logprob"} & dict(terms).keys()


def test_only_a_task_that_was_fitted_is_calibrated_or_certified():
    calibration = calibrate([*rows_of("recall", 600), *rows_of("choice", 40)], MODEL, None).calibration
    general = best_head(prior.heads(), "choice", ["meta", "shape", "tokens"])
    signals = dict.fromkeys(general.terms, 0.0) | rows_of("choice", 1)[0].signals
    fitted, other = (policy(calibration, task, max_risk=0.3).judge(signals) for task in ("recall", "choice"))
    assert (fitted.calibrated, fitted.calibration, fitted.reason) == (True, "own", None)
    assert (other.calibrated, other.calibration, other.reason) == (False, None, "risk_not_certified")
    assert other.confidence == general.confidence(signals)


def test_an_own_fit_keeps_the_shipped_heads_of_other_tasks():
    shipped, _ = fit([*rows_of("recall"), *rows_of("choice")], MODEL, "shipped")
    own = calibrate(rows_of("recall", seed=1), MODEL, shipped).calibration
    assert [policy(own, task).planned.origin for task in ("recall", "choice")] == ["own", "shipped"]
    assert policy(own, "choice").head.terms == policy(shipped, "choice").head.terms
    assert policy(own, "choice", max_risk=0.5).planned.threshold is None


@pytest.mark.parametrize("tells", [False, True])
def test_the_check_pass_is_turned_on_only_where_it_gains(tells):
    def checked(row, draw):
        return {"check_log_odds": 2 * tells * row.correct + draw.gauss(0, 1), "check_mass": draw.random()}

    calibration, _ = fit(rows_of("recall", further=checked), MODEL, "own")
    runs = [{each.name for each in policy(calibration, "recall", **o).sources} for o in ({}, {"meta": False})]
    assert ["claim_check" in names for names in runs] == [tells, False]


def test_a_probe_reads_the_depth_that_tells_and_its_head_does_not_flatter():
    draw = np.random.default_rng(0)

    def with_states(row):
        pooled = {pool: draw.normal(size=(3, 64)) for pool in HiddenStates.pools}
        pooled["claim"][1, :16] += 0.6 * row.correct
        claim = row.judged_claims[0].model_copy(update={"states": PooledStates.pack(pooled, (2, 3, 4), 4)})
        return row.model_copy(update={"claims": [claim]})

    calibration, _ = fit(list(map(with_states, rows_of("recall"))), MODEL, "own")
    assert {each.depth for each in calibration.probes["recall"].pools.values()} == {3}

    def log_loss(rows):
        return -sum(math.log(each.confidence if each.correct else 1 - each.confidence) for each in rows) / len(rows)

    fresh = rows_of("recall", 600, seed=1)
    assert log_loss(rejudge(list(map(with_states, fresh)), calibration)) < log_loss(rejudge(fresh, calibration)) - 0.04


def replies(count, seed, *, fail_together):
    """Each has four claims. Where they fail together, one draw decides all of them."""
    draw = random.Random(seed)
    for row in rows_of("recall", count, seed):
        luck, own = draw.random(), []
        for _ in range(4):
            strength = draw.gauss(2, 1)
            correct = (luck if fail_together else draw.random()) < 1 / (1 + math.exp(-strength))
            signals = {"token_mean_logprob": strength, "token_spelling_doubt": draw.random()}
            own.append(ClaimRow(task="recall", correct=correct, signals=signals))
        yield row.model_copy(update={"claims": own, "correct": all(claim.correct for claim in own)})


@pytest.mark.parametrize("fail_together", [False, True])
def test_the_rule_for_the_whole_is_fitted_to_how_claims_go_wrong(fail_together):
    calibration, _ = fit(list(replies(600, 0, fail_together=fail_together)), MODEL, "own")
    exponent = calibration.heads["no_meta"].exponent
    assert exponent > USUAL_EXPONENT if fail_together else exponent < USUAL_EXPONENT
    fresh = rejudge(list(replies(1000, 1, fail_together=fail_together)), calibration)
    assert np.mean([row.confidence - row.correct for row in fresh]) == pytest.approx(0, abs=0.06)
    assert all(row.confidence <= min(claim.confidence for claim in row.claims) for row in fresh)


def test_the_reader_gets_a_head_for_itself_alone_and_heads_without_it_stay():
    def read(row, draw):
        return {"reader_log_odds": 3 * row.correct + draw.gauss(0, 1), "log_length": draw.random()}

    rows = [row.model_copy(update={"reader": "acme/reader"}) for row in rows_of("grounded", further=read)]
    calibration, _ = fit(rows, MODEL, "own")

    def sources(*given):
        return set(calibration.head_for("grounded", ["shape", *given]).sources) - {"shape"}

    assert calibration.reader == "acme/reader"
    for given in (["reader"], ["tokens"], ["reader", "tokens", "meta"]):
        assert sources(*given) == set(given)
