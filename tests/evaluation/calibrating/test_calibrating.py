import math
from collections import Counter

import pytest

from knowsvc import Abstention
from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.inheriting import inherit
from knowsvc.calibration.policy import Policy
from knowsvc.errors import DataError
from knowsvc.evaluation.calibrating.candidate import calibrate
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.split import part_of, question_hash
from knowsvc.signals.base import Offer
from knowsvc.stats import metrics
from tests.support import figures
from tests.support.rows import MODEL, simulated_rows


@pytest.fixture(scope="module")
def candidate():
    return calibrate(simulated_rows(2000), MODEL, active=None)


def figure(metric, rows):
    return metric([row.correct for row in rows], [row.confidence for row in rows])


def test_the_fit_finds_the_true_probability_and_survives_json(candidate):
    head = Calibration.model_validate_json(candidate.calibration.model_dump_json()).heads["after"]
    for skill in (-1, 0, 1):
        signals = {"token_mean_logprob": skill / 2 - 2, "token_spelling_doubt": 0.5}
        signals |= {"meta_log_odds": skill, "meta_mass": 0.9}
        assert head.confidence(signals) == pytest.approx(1 / (1 + math.exp(-2 * skill)), abs=0.05)
    assert candidate.worse is None


@pytest.mark.parametrize("passed", [{"reason": "no_claim", "confidence": None}, {"kind": "no_claim"}], ids=str)
def test_the_bound_counts_a_wrong_reply_that_passes_as_small_talk(candidate, passed):
    """The second is a row that the word rules scored, and that the encoder will let pass."""
    rows = [
        row if row.correct or at % 3 else row.model_copy(update=passed) for at, row in enumerate(simulated_rows(2000))
    ]
    bound = calibrate(rows, MODEL, active=None).calibration.heads["after"].bound
    assert candidate.calibration.heads["after"].bound.threshold(0.15) is not None
    assert bound.threshold(0.15) is None


def test_a_fit_covers_the_traits_that_enough_of_its_rows_have():
    usual, rare = ("de", "several_claims", "logged", "prose"), ("en", "one_claim", "own", "code")
    rows = [row.model_copy(update={"traits": usual if at > 5 else rare}) for at, row in enumerate(simulated_rows(300))]
    assert calibrate(rows, MODEL, None).calibration.heads["after"].covers == tuple(sorted(usual))


def test_a_refit_keeps_no_head_that_rested_on_the_word_rules(candidate):
    head = candidate.calibration.heads["after"]
    new = candidate.calibration.model_copy(update={"heads": {"a": head.model_copy(update={"tasks": ("recall",)})}})
    old = new.model_copy(update={"heads": {"b": head.model_copy(update={"tasks": ("grounded",)})}})
    assert inherit(new, old).heads["b"].bound == head.bound
    assert inherit(new, old.model_copy(update={"format": 2})) == new


def test_a_few_hundred_rows_are_enough():
    judged = rejudge(simulated_rows(3000, seed=1), calibrate(simulated_rows(300), MODEL, None).calibration)
    assert figure(figures.ece, judged) < 0.06
    assert figure(metrics.auroc, judged) > 0.83


def test_the_bound_is_measured_on_other_rows_and_holds_on_new_ones(candidate):
    assert not {row.key for row in candidate.fitted} & {row.key for row in candidate.held_out}
    assert candidate.calibration.heads["after"].bound.rows == len(candidate.held_out)
    policy = Policy(Offer(Abstention(mode="abstain", max_risk=0.15)), "r", candidate.calibration, 0.5)
    known = [row for row in simulated_rows(5000, seed=2) if policy.judge(row.signals).knows]
    assert len(known) > 1000
    assert sum(not row.correct for row in known) / len(known) <= 0.15


@pytest.mark.parametrize(("source", "risk"), [("own", 0.0001), ("shipped", 0.5)])
def test_an_uncertified_risk_knows_nothing_and_a_shipped_calibration_certifies_none(candidate, source, risk):
    calibration = candidate.calibration.model_copy(update={"source": source})
    policy = Policy(Offer(Abstention(mode="abstain", max_risk=risk)), "r", calibration, 0.5)
    verdict = policy.judge(candidate.fitted[0].signals)
    assert (verdict.knows, verdict.threshold, verdict.reason) == (False, None, "risk_not_certified")


def test_a_fit_on_few_rows_is_mostly_worse_than_the_good_one_that_serves(candidate):
    worse = [calibrate(simulated_rows(150, seed), MODEL, candidate.calibration).worse for seed in range(1, 7)]
    assert sum("Brier" in (reason or "") for reason in worse) >= 4


def test_samples_get_a_head_of_their_own_that_adds_what_they_know():
    calibration = calibrate(simulated_rows(600, samples=True), MODEL, None).calibration
    fresh = simulated_rows(2000, seed=1, samples=True)
    without, with_samples = (figure(metrics.auroc, rejudge(fresh, calibration, samples=n)) for n in (0, 4))
    assert with_samples > without + 0.08


def test_too_few_rows_and_rows_all_alike_are_named():
    with pytest.raises(DataError, match="Too few rows"):
        calibrate(simulated_rows(40), MODEL, None)
    with pytest.raises(DataError, match=r"too alike.*0 wrong.*harder"):
        calibrate([row.model_copy(update={"correct": True}) for row in simulated_rows(300)], MODEL, None)


def test_questions_that_the_weights_learnt_from_are_left_out():
    rows = simulated_rows(400)
    candidate = calibrate(rows, MODEL, None, trained={question_hash(row.question) for row in rows[:100]})
    assert {row.key for row in candidate.fitted + candidate.held_out} == {row.key for row in rows[100:]}


def test_the_split_is_stable_and_ignores_case_and_punctuation():
    assert question_hash("What is  the capital of France?") == question_hash("what is the capital of france")
    assert question_hash("what is the capital of france") == "d832be57fc35827e"
    shares = Counter(part_of(f"Question {number}") for number in range(10_000))
    assert dict(shares) == pytest.approx({"train": 4500, "fit": 1500, "held out": 4000}, abs=150)


def test_a_repeated_question_is_no_further_evidence():
    rows = simulated_rows(200)
    repeated = [row.model_copy(update={"key": f"{row.key}-{number}"}) for number in range(10) for row in rows]
    once, often = (calibrate(each, MODEL, None).calibration.heads["after"].bound for each in (rows, repeated))
    assert often.rows == once.rows
    with pytest.raises(DataError, match="different ones"):
        calibrate([row for row in repeated if row.question in {each.question for each in rows[:60]}], MODEL, None)


def test_samples_without_a_fit_of_their_own_stay_calibrated():
    rows = simulated_rows(200)
    calibration = calibrate(rows, MODEL, None).calibration
    assert rejudge(rows, calibration, samples=4) == rejudge(rows, calibration)
