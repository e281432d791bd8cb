"""The prior, fits that start from a general calibration, and drift. The rows' true chance of being right is known."""

import math
import random

import numpy as np
import pytest

from knowsvc import Abstention
from knowsvc.calibration import prior
from knowsvc.calibration.adapting import adapt_head
from knowsvc.calibration.examples import Example, PooledStates
from knowsvc.calibration.heads import Head, Term
from knowsvc.calibration.policy import Policy
from knowsvc.calibration.probing import adapt_probe, fit_probe
from knowsvc.calibration.spread import Spread
from knowsvc.calibration.start import Start
from knowsvc.common import telemetry
from knowsvc.core import drift
from knowsvc.errors import DataError
from knowsvc.evaluation.calibrating.candidate import calibrate, certifies
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.suite import fit_suite
from knowsvc.signals.base import Offer
from knowsvc.signals.leaves import ARGUMENT_CEILING
from tests.support.rows import MODEL, simulated_rows

SIGNAL, OTHER = "token_mean_logprob", "token_spelling_doubt"
DIRECTIONS = {SIGNAL: 1, OTHER: -1}
GENERAL = Head(
    sources=("tokens",), tasks=("recall", "choice"), bias=0, terms={SIGNAL: Term(weight=1, low=-4, high=4)}, rows=1
)


def examples(count, seed, level=0.0, other=0.0):
    draw, found = random.Random(seed), []
    for number in range(count):
        signals = {SIGNAL: draw.gauss(0, 1), OTHER: draw.gauss(0, 1)}
        chance = 1 / (1 + math.exp(-(signals[SIGNAL] + level + other * signals[OTHER])))
        found.append(Example(signals, draw.random() < chance, f"{number:x}"))
    return found


def rows(count, seed=0, task="recall", **truth):
    return [
        row.model_copy(update={"signals": each.signals, "correct": each.correct, "task": task, "set": f"set {at % 20}"})
        for at, (row, each) in enumerate(zip(simulated_rows(count, seed), examples(count, seed, **truth), strict=True))
    ]


def brier(head, tested):
    return np.mean([(head.confidence(each.signals) - each.correct) ** 2 for each in tested])


def policy(calibration, task="recall", **options):
    return Policy(Offer(Abstention(mode="flag", **options), task), "r", calibration, 0.5)


@pytest.mark.parametrize("task", ["recall", "grounded", "choice", "reasoning"])
def test_a_model_with_no_calibration_gets_the_prior_and_says_so(task):
    chosen = policy(None, task)
    sure, unsure = (
        chosen.judge(
            {name: (term.high if (term.weight > 0) == good else term.low) for name, term in chosen.head.terms.items()}
        )
        for good in (True, False)
    )
    assert unsure.confidence < 0.05 and sure.confidence > 0.85
    assert (sure.calibrated, sure.calibration) == (False, None)


@pytest.mark.parametrize(("level", "least_gain"), [(1.5, 0.03), (0, -0.006)])
def test_eighteen_rows_mend_a_wrong_level_and_hardly_harm_a_right_one(level, least_gain):
    tested = examples(1500, "test", level)
    adapted = [adapt_head(GENERAL, examples(18, seed, level), DIRECTIONS) for seed in range(20)]
    assert brier(GENERAL, tested) - np.mean([brier(head, tested) for head in adapted]) > least_gain


def test_a_head_with_a_further_source_keeps_what_the_prior_knows_of_a_fault_that_no_row_has():
    rare = "token_adds_nothing"
    known = GENERAL.model_copy(update={"terms": GENERAL.terms | {rare: Term(weight=-4, low=0, high=1)}})
    asked = [row.model_copy(update={"signals": row.signals | {rare: 0}, "set": row.key}) for row in simulated_rows(200)]
    calibration, _ = fit_suite(asked, MODEL, Start(prior=[known]))
    head = calibration.head_for("recall", ["meta", "tokens"])
    assert head.terms[rare].weight == -4 and head.terms["meta_log_odds"].weight > 0


def test_no_general_fit_can_be_sure_of_an_argument_that_the_request_lacks():
    leaves = [
        row.model_copy(update={"signals": row.signals | {ARGUMENT_CEILING: 10}}) for row in rows(200, task="fields")
    ]
    fitted, _ = fit_suite(leaves, MODEL, Start(prior=[]))
    heads = [head for head in (*fitted.heads.values(), *prior.heads()) if "leaves" in head.sources]
    assert len(heads) > 2 and {head.ceiling for head in heads} == {ARGUMENT_CEILING}


def test_many_rows_leave_the_start_behind_but_never_turn_a_signal_around():
    head = adapt_head(GENERAL, examples(4000, 0, level=-1, other=-1.5), DIRECTIONS)
    assert (head.bias, head.terms[OTHER].weight) == pytest.approx((-1, -1.5), abs=0.15)
    assert OTHER not in adapt_head(GENERAL, examples(4000, 0, other=1.5), DIRECTIONS).terms


def test_a_probe_keeps_what_it_knew_and_learns_what_the_new_rows_add():
    def with_states(count, seed, telling):
        draw = np.random.default_rng(seed)
        states = draw.normal(size=(count, 1, 8))
        packed = (PooledStates.pack({"last": each}, [3], 3) for each in states)
        return [Example({}, each.at("last", 3)[telling].sum() > 0, f"{at:x}", each) for at, each in enumerate(packed)]

    def accuracy(probe):
        return np.mean([(each.states.value_of(probe) > 0) == each.correct for each in with_states(400, 9, [0, 1])])

    general, _ = fit_probe(with_states(300, 0, [0]), ["last"])
    few, many = (adapt_probe(general, with_states(count, 1, [0, 1]))[0] for count in (12, 300))
    assert accuracy(general) - 0.02 < accuracy(few) < accuracy(many) and accuracy(many) > 0.9 > accuracy(general)


def test_thirty_labels_make_an_own_calibration_even_if_all_are_right():
    start, all_right = Start(prior=[GENERAL]), rows(30, level=20)
    candidate = calibrate(all_right, MODEL, None, start=start)
    verdict = policy(candidate.calibration).judge({SIGNAL: 0, OTHER: 0})
    assert 0.7 < verdict.confidence < 0.95 and verdict.calibration == "own"
    with pytest.raises(DataError, match="at least 30 different questions"):
        calibrate(all_right[:12], MODEL, None, start=start)


def test_a_models_labels_are_marked_and_certify_no_risk():
    graded, start = rows(400, level=2), Start(prior=[GENERAL])
    by_people, by_model = (
        calibrate(graded, MODEL, None, start=start, model_labelled=keys).calibration
        for keys in ((), {row.key for row in graded})
    )
    assert certifies(by_people) and not any(head.model_labelled for head in by_people.heads.values())
    assert all(head.model_labelled for head in by_model.heads.values())
    assert policy(by_model, max_risk=0.5).judge({SIGNAL: 4, OTHER: 0}).reason == "risk_not_certified"


def test_a_fit_on_the_suite_says_calibrated_only_for_tasks_that_carry_over():
    general, judged = fit_suite([*rows(200, level=1), *rows(200, 1, "choice", level=-1)], MODEL, Start(prior=[GENERAL]))
    recall, choice = (policy(general, task).judge({SIGNAL: 0, OTHER: 0}) for task in ("recall", "choice"))
    assert (recall.calibration, choice.calibration, choice.calibrated) == ("shipped", None, False)
    assert choice.confidence < 0.4 and recall.confidence > 0.6
    assert [row.confidence for row in judged] == [row.confidence for row in rejudge(judged, general)]


@pytest.mark.parametrize("count", [50, 1000])
def test_traffic_like_the_fit_has_no_drift_however_few_its_rows(count):
    draw = np.random.default_rng(0)
    distances = [Spread.of(draw.random(count)).distance(draw.random(1000)) for _ in range(100)]
    assert np.mean(np.array(distances) > 0.25) <= 0.03


def test_a_demo_is_not_watched_for_drift():
    calibration = calibrate(rows(400), MODEL, None, start=Start(prior=[GENERAL])).calibration
    chosen = policy(calibration, profile="default.demo")
    for each in examples(drift.FEWEST_VERDICTS, 1):
        drift.observe(chosen.head, chosen.judge(each.signals))
    assert "default.demo" not in [each.labels["profile"] for each in telemetry.drift.collect()[0].samples]


def test_the_gauge_shows_drift_and_forgets_it_with_the_release():
    calibration = calibrate(rows(400), MODEL, None, start=Start(prior=[GENERAL])).calibration
    chosen = policy(calibration, profile="drifting")

    def gauge_after(shift, count=1000, release="r"):
        for each in examples(count, 1):
            verdict = chosen.judge(each.signals | {SIGNAL: each.signals[SIGNAL] + shift})
            drift.observe(chosen.head, verdict.model_copy(update={"release": release}))
        samples = telemetry.drift.collect()[0].samples
        return next((each.value for each in samples if each.labels["profile"] == "drifting"), None)

    assert gauge_after(0, count=drift.FEWEST_VERDICTS - 1) is None
    assert gauge_after(0) < 0.1 and gauge_after(-1) > 0.25
    assert gauge_after(-1, count=1, release="next") is None
