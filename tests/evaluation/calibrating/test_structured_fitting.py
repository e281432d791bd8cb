import random

import numpy as np
import pytest
from scipy.special import expit

from knowsvc.calibration.examples import PooledStates
from knowsvc.calibration.start import Start
from knowsvc.common.identity import ModelIdentity
from knowsvc.entrypoints.cli.fit_tables import show_own
from knowsvc.evaluation.calibrating.candidate import calibrate
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.report import summarise
from knowsvc.evaluation.rows import ClaimRow, FieldRow, Row
from knowsvc.signals.leaves import Leaves
from knowsvc.signals.states import HiddenStates
from knowsvc.signals.tokens import Tokens

MODEL = ModelIdentity(name="m", revision=None, weights="w", quantization=None, chat_template="t")
VERDICT = {"answers": [], "answer": "", "confidence": 0.5, "knows": True, "calibrated": False, "release": "base"}


def states(hidden):
    return PooledStates.pack(dict.fromkeys(HiddenStates.pools, np.array([[hidden, 1.0]])), [1], 1)


def extractions(count, seed=0):
    """Here a value that the text lacks is often right, and the states tell more than the tokens."""
    draw, rows = random.Random(seed), []
    for number in range(count):
        leaves = []
        for path in ("/name", "/items/0", "/items/1"):
            stray, hidden = float(draw.random() < 0.3), draw.gauss(0, 1)
            signals = dict.fromkeys([*Leaves.directions, *Tokens.directions], 0.0)
            signals |= {"leaf_stray": stray, "token_mean_logprob": -draw.random()}
            correct = draw.random() < expit(2.5 - stray + 2 * hidden)
            leaves.append(ClaimRow(task="fields", path=path, correct=correct, signals=signals, states=states(hidden)))
        correct, name = all(leaf.correct for leaf in leaves), f"{seed} {number}"
        fields = [FieldRow(path=leaf.path, confidence=0.5, correct=leaf.correct) for leaf in leaves]
        row = Row(key=name, question=name, task="fields", correct=correct, signals={}, claims=leaves, **VERDICT)
        rows.append(row.model_copy(update={"fields": fields}))
    return rejudge(rows, None)


def classifications(count):
    """The model is far too sure of its labels."""
    draw, rows = random.Random(0), []
    for number in range(count):
        log_odds = draw.gauss(3, 2)
        signals, correct = {"option_log_odds": log_odds, "option_lead": 0.5}, draw.random() < expit(log_odds - 3)
        rows.append(
            Row(key=f"c{number}", question=f"c{number}", task="choice", correct=correct, signals=signals, **VERDICT)
        )
    return rows


@pytest.fixture(scope="module")
def fitted():
    return calibrate(extractions(600), MODEL, None, start=Start())


def test_a_fit_calibrates_each_field_and_the_whole_on_new_rows(fitted):
    rows = extractions(600, seed=1)
    before, after = (summarise(rejudge(rows, each), {}) for each in (None, fitted.calibration))
    assert after.fields.overall.auroc.value > 0.8 > 0.65 > before.fields.overall.auroc.value
    assert max(after.fields.overall.ece.value, after.ece) < 0.07 < before.ece
    assert {path: each.n for path, each in after.fields.paths.items()} == {"/items/*": 1200, "/name": 600}
    assert (after.uncalibrated, before.uncalibrated) == (0, 600)


def test_no_answer_is_surer_than_its_weakest_field_and_a_risk_is_certified(fitted):
    assert all(row.confidence <= min(leaf.confidence for leaf in row.fields) + 1e-9 for row in fitted.held_out)
    assert fitted.calibration.heads["fields/no_meta+probe"].bound.threshold(0.3) is not None


def test_the_command_prints_such_a_fit_with_its_bound(fitted, capsys):
    show_own(fitted, "base")
    printed = capsys.readouterr().out
    assert "The fit for fields has" in printed and "Each bound holds" in printed


def test_labels_with_only_the_signals_of_their_weakest_field_move_the_level(fitted):
    labels = []
    for at, row in enumerate(rejudge(extractions(300, seed=2), fitted.calibration)):
        weakest = min(row.claims, key=lambda claim: claim.confidence)
        stored = {"claims": [], "fields": [], "signals": weakest.signals, "correct": row.correct and at % 2 == 0}
        labels.append(row.model_copy(update=stored))
    refit = calibrate(labels, MODEL, fitted.calibration, start=Start())
    assert refit.calibration.probes == fitted.calibration.probes
    assert np.mean([row.confidence for row in refit.held_out]) == pytest.approx(
        np.mean([row.correct for row in labels]), abs=0.07
    )


def test_a_fit_under_a_grammar_says_nothing_of_free_text_and_keeps_the_other_tasks(fitted):
    refit = calibrate(classifications(600), MODEL, fitted.calibration, start=Start())
    assert summarise(refit.held_out, {}).ece < 0.1 < summarise(rejudge(refit.held_out, None), {}).ece
    assert refit.calibration.head_for("choice", ["meta", "tokens", "options"]) is None
    assert refit.calibration.head_for("fields", ["tokens", "leaves"], structured=True).origin == "own"
