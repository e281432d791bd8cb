"""What training a capable model's check pass gains, by each method and after so many steps. No model is loaded.

    python -m benchmarks.check_pass SUITE TEST... [--steps 10 50 200]

All are recordings of one model, and SUITE is from `knowsvc calibrate --record`. What is trained is a readout on the
state from which the check says Yes or No, as a meta adapter is for the meta pass. It learns from the claims that the
suite holds against sources. The model then calibrates itself twice, with the trained check and with the untrained one.
"""

import argparse
import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold

from benchmarks import reader_adapter
from benchmarks.quality import shown
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.report import compare
from knowsvc.evaluation.rows import ClaimRow, Row
from knowsvc.evaluation.suite import fit_suite
from knowsvc.stats.metrics import auroc
from knowsvc.tasks import GROUNDED
from trainer.esma.readout import best_depth
from trainer.esma.recipe import MethodName, Recipe

_SIGNAL = "check_log_odds"
_FOLDS = 4
Check = Callable[[ClaimRow], float]


def checked(row: Row) -> list[ClaimRow]:
    return [claim for claim in row.claims if claim.states and _SIGNAL in claim.signals]


async def trained(rows: Sequence[Row], method: MethodName, steps: int) -> Check:
    """The reader's scope serves, with the check's log-odds in place of the reader's logits."""
    claims = [claim for row in rows for claim in checked(row) if claim.correct is not None]
    correct = [bool(claim.correct) for claim in claims]
    states = {each: np.array([claim.states.at("check", each) for claim in claims]) for each in claims[0].states.depths}
    depth = best_depth(states, correct)

    def inputs(claim: ClaimRow) -> np.ndarray:
        return np.array([claim.signals[_SIGNAL], 0, -np.inf, *claim.states.at("check", depth)], np.float32)

    adapter = await reader_adapter.trained(np.array(list(map(inputs, claims))), correct, "check", method, steps)
    return lambda claim: float(adapter.logits(inputs(claim)[None])[0, 0])


def with_check(row: Row, check: Check) -> Row:
    changed = {id(claim): {"signals": claim.signals | {_SIGNAL: check(claim)}} for claim in checked(row)}
    return row.model_copy(update={"claims": [each.model_copy(update=changed.get(id(each))) for each in row.claims]})


async def held_out(rows: Sequence[Row], method: MethodName, steps: int) -> list[Row]:
    """Each row with a check that never saw its family, since a head would trust one that did too much."""
    found = []
    for seen, unseen in GroupKFold(_FOLDS).split(rows, groups=[row.set for row in rows]):
        check = await trained([rows[at] for at in seen], method, steps)
        found += [with_check(rows[at], check) for at in unseen]
    return found


def check_alone(rows: Sequence[Row]) -> float:
    """A reply's score is that of its weakest claim."""
    own = list(filter(checked, rows))
    return auroc([row.correct for row in own], [min(each.signals[_SIGNAL] for each in checked(row)) for row in own])


async def from_sources(recording: Recording) -> list[Row]:
    rows = await Replay("base", None).rows(recording, BY_KIND)
    return [row for row in rows if row.is_measured and row.task == GROUNDED.name]


async def main(suite: Recording, tests: Sequence[Recording], curve: Sequence[int]) -> None:
    lessons, model = await from_sources(suite), suite.origin.model
    untrained, _ = fit_suite(lessons, model)
    before = {test.folder: rejudge(await from_sources(test), untrained) for test in tests}
    print(f"{len(lessons)} replies train. The check alone has {check_alone(lessons):.3f} on them")
    for method in ("evolution", "gradient"):
        for steps in curve:
            check, unseen = await trained(lessons, method, steps), await held_out(lessons, method, steps)
            calibration, _ = fit_suite(unseen, model)
            is_on = any("claim_check" in head.sources for head in calibration.heads.values())
            print(f"{method}, {steps} steps: {check_alone(unseen):.3f} there, and it is {'on' if is_on else 'off'}")
            for folder, old in before.items():
                new = rejudge([with_check(row, check) for row in old], calibration)
                change = shown(compare(old, new).difference.scorers["final"].auroc)
                print(f"  {folder}: alone {check_alone(old):.3f} to {check_alone(new):.3f}, as served {change}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("tests", nargs="+", type=Path)
    parser.add_argument("--steps", type=int, nargs="+", default=[Recipe.of("check").steps])
    arguments = parser.parse_args()
    asyncio.run(main(Recording(arguments.suite), list(map(Recording, arguments.tests)), arguments.steps))
