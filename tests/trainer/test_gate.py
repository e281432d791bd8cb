import math
import random
import re

import pytest

from benchmarks import gate_errors
from knowsvc.evaluation.calibrating.fitting import fit
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.rows import Belief
from knowsvc.evaluation.split import is_held_out, question_hash
from knowsvc.training.service import Trial
from knowsvc.training.service.broad import broad_questions
from knowsvc.training.service.general import is_general
from tests.calibration.test_fitting import rows_of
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


def hold(rival, rows, level=gate.LEVEL, **options):
    return gate.hold(Trial(rival, rows, MODEL, (), answers_trained=True, **options), level)


ROWS = simulated_rows(1500, slope=1)


def test_a_better_meta_pass_passes():
    ruling = hold(with_meta(ROWS, 0.1), with_meta(ROWS, 0.8, seed=1))
    assert ruling.refusal is None
    assert ruling.evaluation({})["gate"]["comparison"]["difference"]["scorers"]["meta"]["auroc"]["value"] > 0.1


def test_the_same_model_does_not_pass_by_being_calibrated_anew():
    rows = with_meta(ROWS, 0.5)
    ruling = hold(rows, rows)
    assert "no gain is shown" in ruling.refusal and ruling.summary.startswith("Nothing is shown to gain")


def test_a_useless_candidate_seldom_passes():
    rows = ROWS[:400]
    passes = [hold(with_meta(rows, 0.3, seed), with_meta(rows, 0.3, -1 - seed)).refusal is None for seed in range(6)]
    assert sum(passes) <= 1


@pytest.mark.parametrize("offset", [-4, 4])
def test_a_meta_pass_that_ranks_well_but_always_says_one_word_is_refused(offset):
    assert "has collapsed" in hold(with_meta(ROWS, 0), with_meta(ROWS, 1, offset=offset)).refusal


@pytest.mark.parametrize(("is_shared", "passes"), [(True, True), (False, False)])
def test_rows_with_no_verdict_are_counted_and_refuse_a_candidate_that_alone_loses_them(is_shared, passes):
    def losing(rows):
        lost = {"reason": "meta_pass_failed", "confidence": None, "correct": None}
        return [row.model_copy(update=lost) for row in rows[:100]] + rows[100:]

    rival = with_meta(ROWS, 0.1)
    ruling = hold(losing(rival) if is_shared else rival, losing(with_meta(ROWS, 0.8, seed=1)))
    assert (ruling.refusal is None, ruling.evaluation({})["failed"]) == (passes, {"meta_pass_failed": 100})


def test_a_candidate_that_forgot_answers_is_refused():
    forgetful = [row.model_copy(update={"correct": row.correct and n % 5 > 0}) for n, row in enumerate(ROWS)]
    assert "accuracy is worse" in hold(with_meta(ROWS, 0), with_meta(forgetful, 2)).refusal


def test_a_sure_loss_is_refused_though_it_is_within_the_margin():
    forgetful = [row.model_copy(update={"correct": row.correct and n % 30 > 0}) for n, row in enumerate(ROWS)]
    refusal = hold(with_meta(ROWS, 0), with_meta(forgetful, 2)).refusal
    assert re.search(r"accuracy is worse \(-0\.01\d, and at worst -0\.0[12]\d\)", refusal)


def test_a_candidate_whose_answers_tell_less_is_refused():
    flat = [
        row.model_copy(update={"signals": row.signals | {"token_mean_logprob": -1.0}}) for row in with_meta(ROWS, 0.4)
    ]
    assert "the final AUROC is worse" in hold(with_meta(ROWS, 0), flat).refusal


def test_too_few_questions_are_named():
    assert "about 400 questions" in gate.lack([row.question for row in ROWS[:150]])
    assert gate.lack([row.question for row in ROWS]) is None


def with_beliefs(rows, error):
    draw, changed = random.Random(0), []
    for row in rows:
        belief = draw.randrange(9) / 8
        stated = min(1, max(0, belief + error * draw.gauss(0, 1)))
        signals = row.signals | {"stated_confidence": 0.5}
        changed.append(row.model_copy(update={"beliefs": [Belief(stated=stated, belief=belief)], "signals": signals}))
    return changed


def test_faithfulness_is_a_way_to_pass_and_a_way_to_fail():
    rows = with_meta(ROWS[:500], 0.5, offset=4)
    vague, faithful = with_beliefs(rows, 0.4), with_beliefs(rows, 0.1)
    assert hold(vague, faithful).refusal is None
    assert "cMFG* is worse" in hold(faithful, vague).refusal
    constant = [row.model_copy(update={"beliefs": [Belief(stated=0.5, belief=row.beliefs[0].belief)]}) for row in vague]
    assert hold(with_beliefs(rows, 5), constant).refusal.startswith("against always stating 0.5")


def test_only_audits_certify_a_risk_and_neither_a_certificate_nor_a_probe_is_given_up():
    rival, rows = with_meta(ROWS, 0.1), with_meta(ROWS, 0.8, seed=1)
    active = hold(rival, rows).trial.candidate.calibration
    ruling = hold(rival, rows, active=active, audited=())
    assert ruling.refusal.startswith("it certifies no risk where the active release does")
    probed = [row.with_signals({"state_probe": 0}) for row in rival]
    assert hold(probed, rows, active=active).refusal.startswith("it would lose the active release's probe")


def test_a_candidate_that_often_breaks_the_format_is_refused():
    rows = with_meta(ROWS[:500], 0.5)
    broken = {"reason": "malformed_confidence", "confidence": None, "beliefs": []}
    sloppy = [row.model_copy(update={} if n % 4 else broken) for n, row in enumerate(with_beliefs(rows, 0.1))]
    assert "state no well-formed confidence" in hold(with_beliefs(rows, 0.4), sloppy).refusal


def test_a_gain_does_not_excuse_a_calibration_that_is_worse_than_the_one_that_serves():
    active = hold(ROWS, ROWS).trial.candidate.calibration
    held_out = [row for row in simulated_rows(1500, seed=1, slope=1) if is_held_out(row.question)]
    # The rows for the fit mislead about what the answer's logprob tells.
    fitted = [row for row in ROWS[:600] if not is_held_out(row.question)]
    few = held_out + [row.with_signals({"token_mean_logprob": -4 - row.signals["mean_logprob"]}) for row in fitted]
    rival, rows = with_meta(few, 0), with_meta(few, 0.4, seed=1)
    assert "with both calibrated anew" not in (hold(rival, rows, active=active).refusal or "")
    assert "against what serves now, the final AUROC is worse" in hold(rival, rows, active=active).refusal
    # On the rows that it was fitted on, the calibration that serves would flatter itself.
    seen = {question_hash(row.question) for row in held_out[:300]}
    assert hold(rival, rows, active=active, fitted_before=seen).trial.served.comparison.a.n == len(held_out) - 300
    # Where that leaves too few, it is still what the candidate must match.
    seen = {question_hash(row.question) for row in held_out}
    assert "what serves now" in hold(rival, rows, active=active, fitted_before=seen).refusal


def test_a_gain_on_the_runs_own_questions_does_not_excuse_a_loss_on_broad_ones():
    def turned(rows):
        """Here the answer's logprob says the opposite of what it says elsewhere."""
        return [row.with_signals({"token_mean_logprob": -4 - row.signals["mean_logprob"]}) for row in rows]

    active, broad = hold(ROWS, ROWS).trial.candidate.calibration, with_meta(simulated_rows(200, seed=2), 0)
    rival, rows = with_meta(turned(ROWS), 0), with_meta(turned(ROWS), 0.8, seed=1)
    assert hold(rival, rows, active=active).refusal is None
    refusal = hold(rival, rows, active=active, broad=list(zip(broad, broad, strict=True))).refusal
    assert refusal.startswith("on 200 broad questions it loses: the final AUROC -")


def with_own_meta(rows):
    return [row.with_signals({"meta_own_log_odds": row.signals["meta_log_odds"]}) for row in rows]


def test_meta_adapters_change_no_confidence_that_a_general_calibration_gives():
    general, _ = fit(with_meta(simulated_rows(600, seed=3), 0.5), MODEL, "shipped")
    assert "meta_log_odds" in general.heads["after"].terms
    rival, active = with_own_meta(with_meta(ROWS, 0.5)), general
    for strength in (1, 2):
        rows = with_meta(rival, strength, seed=strength)
        trial = hold(rival, rows, active=active, retrained=["recall"]).trial
        rival, active = rows, trial.candidate.calibration
        before, after = rejudge(with_meta(ROWS, 0.5), general), rejudge(rows, active)
        assert [row.confidence for row in after] == [row.confidence for row in before]


def test_a_second_meta_adapter_keeps_a_general_calibration_and_the_summary_says_what_gains():
    general, _ = fit(with_meta(simulated_rows(600, seed=3), 0.3), MODEL, "shipped")
    ruling = hold(with_meta(ROWS, 0), with_meta(ROWS, 1, seed=1), active=general, retrained=["recall"])
    heads = ruling.trial.candidate.calibration.heads
    assert (heads["after"].terms, heads["after"].origin) == (general.heads["no_meta"].terms, "shipped")
    assert heads["early"].origin is None and heads["early"].terms != general.heads["early"].terms
    assert ruling.refusal is None and is_general(ruling.trial.candidate.calibration)
    assert ruling.summary.startswith("Deciding early gains: the meta pass's AUROC goes from 0.")
    assert "the served confidence shows no gain" in ruling.summary


def test_broad_questions_are_of_the_runs_tasks_and_none_is_the_runs_own():
    drawn = broad_questions({"recall", "fields"}, ())
    assert len(drawn) == 200 and {question.task for question in drawn} == {"recall"}
    assert broad_questions({"recall"}, {question_hash(drawn[0].question)}) == drawn[1:]


def test_a_loss_of_the_margin_seldom_passes_and_too_few_rows_are_counted():
    rulings = [hold(*gate_errors.pair(500, loss=gate.MARGIN, seed=seed)) for seed in range(3)]
    assert all("the final AUROC" in ruling.refusal for ruling in rulings)
    unsure = hold(*gate_errors.pair(400, loss=0, seed=1, changed=1))
    more = re.search(r"the final AUROC may fall by more than 0.03 .*: give ([\d,]+) more in all", unsure.refusal)
    assert hold(*gate_errors.pair(400 + int(more[1].replace(",", "")), loss=0, seed=1, changed=1)).refusal is None


def test_a_trained_release_keeps_every_fit_that_its_parent_had():
    def sampled(row, draw):
        return {"agreement": row.correct + draw.gauss(0, 1), "lead_agreement": draw.random()}

    parent, _ = fit([*rows_of("recall", further=sampled), *rows_of("choice")], MODEL, "own")
    rows = rows_of("recall", 600, seed=1)
    same, changed = (
        Trial(
            rows, with_meta(rows, 1), MODEL, (), answers_trained=True, active=parent, retrained=tasks
        ).candidate.calibration
        for tasks in (["recall"], None)
    )
    assert same.heads.keys() == changed.heads.keys() == parent.heads.keys()
    assert same.heads["choice/after"].terms == parent.heads["choice/after"].terms
    # The parent's weights for the meta pass do not hold for a new one.
    assert same.heads["samples"].terms == parent.heads["no_meta+samples"].terms
    assert "meta_log_odds" in same.heads["after"].terms
    assert [each.heads["choice/after"].calibrates for each in (same, changed)] == [True, False]
    assert changed.heads["after"].calibrates


def test_a_candidate_is_not_refused_for_being_right_more_often():
    weak = [row.model_copy(update={"correct": row.correct and n % 3 == 0}) for n, row in enumerate(ROWS)]
    active = hold(weak, weak).trial.candidate.calibration
    assert hold(with_meta(weak, 0), with_meta(ROWS, 1, seed=1), active=active).refusal is None


def test_a_question_that_either_side_leaves_ungraded_is_left_out_of_both():
    rival, rows = with_meta(ROWS[:600], 0.1), with_meta(ROWS[:600], 0.8, seed=1)
    rival[:20], rows[20:40] = (
        [row.model_copy(update={"correct": None}) for row in part] for part in (rival[:20], rows[20:40])
    )
    assert hold(rival, rows).checks == hold(rival[40:], rows[40:]).checks
