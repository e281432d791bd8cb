"""How good the confidence is, task by task, on recordings that `knowsvc eval --record` made. No model is loaded.

python -m benchmarks.quality RECORDING...                # under the shipped calibration
python -m benchmarks.quality RECORDING... --suite SUITE  # under a fit on what `calibrate --record SUITE` kept
python -m benchmarks.quality RECORDING --folds 5         # cross-validated, with and without the check pass
"""

import argparse
import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.store import shipped_calibration
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.report import compare, summarise
from knowsvc.evaluation.rows import ClaimRow, Row
from knowsvc.evaluation.split import question_hash
from knowsvc.evaluation.suite import fit_suite
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.metrics import auroc

# The benchmarks that ask questions save their rows here, and share them.
RUNS = Path("runs/quality")
_FEWEST_OF_A_LANGUAGE = 20
PLAN = Plan(release="base", states=True)


def shown(estimate: Estimate) -> str:
    if estimate.value is None:
        return "undefined"
    return f"{estimate.value:.3f}" + ("" if estimate.low is None else f" ({estimate.low:.3f} to {estimate.high:.3f})")


def show(title: str, rows: Sequence[Row], *, by_set: bool = False) -> None:
    report = summarise(rows, {})
    overall, final = report.overall, report.overall.scorers["final"]
    print(f"  {title}: AUROC {shown(final.auroc)}, gain {shown(overall.auroc_gain)}, ECE {shown(final.ece)}")
    if fields := report.fields and report.fields.overall:
        print(f"    {fields.n} leaves: accuracy {shown(fields.accuracy)}", end=", ")
        print(f"AUROC {shown(fields.auroc)}, ECE {shown(fields.ece)}")
    if by_set:
        print(f"    {sum(row.is_measured for row in rows)} graded rows, accuracy {shown(overall.accuracy)}")
        for name, group in {"all": overall, **report.sets}.items():
            print(f"    {name}: " + ", ".join(f"{s} {shown(each.auroc)}" for s, each in group.scorers.items()))


def show_delivery(rows: Sequence[Row]) -> None:
    """What passes the default threshold, and how the claims rank where each has a grade."""
    for name, correct in (("right", True), ("wrong", False)):
        own = [row for row in rows if row.correct is correct]
        passing = sum(row.knows or row.reason == "no_claim" for row in own)
        print(f"    {passing} of {len(own)} {name} replies pass")
    claims = [claim for row in rows if row.reason is None for claim in row.claims if claim.correct is not None]
    ranking = auroc([claim.correct for claim in claims], [claim.confidence for claim in claims])
    print(f"    {len(claims)} graded claims: AUROC {ranking:.3f}")
    by_language = Counter(row.traits[0] for row in rows if row.traits and row.is_measured)
    for language in [name for name, count in by_language.most_common() if count >= _FEWEST_OF_A_LANGUAGE]:
        own = [row for row in rows if row.traits[:1] == (language,) and row.is_measured]
        ranking = auroc([row.correct for row in own], [row.confidence or 0 for row in own])
        print(f"    {language}, {len(own)} replies: AUROC {ranking:.3f}")


def show_reader_alone(rows: Sequence[Row]) -> None:
    """A reply's score is that of its weakest claim."""
    correct, scores = [], []
    for row in rows:
        own = [claim.signals["reader_entailment"] for claim in row.claims if "reader_entailment" in claim.signals]
        if own and row.is_measured:
            correct.append(row.correct)
            scores.append(min(own))
    if len(set(correct)) > 1:
        print(f"  The reader alone, on {len(scores)} replies: AUROC {auroc(correct, scores):.3f}")


def without(rows: Sequence[Row], word: str) -> list[Row]:
    """The rows without the signals that have this word in their names."""

    def stripped(claim: ClaimRow) -> ClaimRow:
        signals = {name: value for name, value in claim.signals.items() if word not in name}
        return claim.model_copy(update={"signals": signals, "states": None if word == "probe" else claim.states})

    return [row.model_copy(update={"claims": list(map(stripped, row.claims))}) for row in rows]


def without_states(rows: Sequence[Row]) -> list[Row]:
    return without(rows, "probe")


def show_all(rows: Sequence[Row], calibration: Calibration | None) -> None:
    rows = rejudge(rows, calibration)
    show("As calibrated", rows, by_set=True)
    show_delivery(rows)
    show("Without states", rejudge(without_states(rows), calibration))
    show("Without the reader", rejudge(without(rows, "reader"), calibration))
    show_reader_alone(rows)
    show("With meta: false", rejudge(rows, calibration, meta=False))
    show("With no calibration", rejudge(rows, None))


def show_small_talk(rows: Sequence[Row]) -> None:
    for name, count in sorted(Counter(row.set for row in rows).items()):
        print(f"  {name}: {sum(row.set == name and row.reason == 'no_claim' for row in rows)} of {count} are no_claim")


async def self_calibrated(suite: Recording) -> Calibration:
    rows = await Replay("base", None).rows(suite, BY_KIND)
    calibration, _ = fit_suite(rows, suite.origin.model)
    print(f"The suite has {len(rows)} rows, and gives the heads {', '.join(calibration.heads)}")
    return calibration


async def as_calibrated(recording: Recording, calibration: Calibration | None, rival: Path | None) -> None:
    calibration = calibration or shipped_calibration(recording.origin.model)
    rows = await Replay("base", calibration).rows(recording, BY_KIND)
    print(f"{recording.folder}:", dict(Counter(row.reason or "scored" for row in rows)))
    if all(row.task == "chat" for row in rows):
        return show_small_talk(rows)
    show_all(rows, calibration)
    if rival:
        theirs = await Replay("base", Calibration.model_validate_json(rival.read_bytes())).rows(recording, BY_KIND)
        show(f"Under {rival.name}", theirs)
        both = [pair for pair in zip(theirs, rows, strict=True) if all(row.is_measured for row in pair)]
        print(f"    Our lead: {shown(compare(*zip(*both, strict=True)).difference.scorers['final'].auroc)}")
    show("Deciding early", rejudge(rows, calibration, decide="early"))
    return None


async def cross_validated(recording: Recording, folds: int) -> None:
    rows = await Replay("base", None).rows(recording, BY_KIND)
    judged: dict[bool, list[Row]] = {True: [], False: []}
    for fold in range(folds):
        unseen = [int(question_hash(row.question), 16) % folds == fold for row in rows]
        fitted, held_out = ([row for row, each in zip(rows, unseen, strict=True) if each == side] for side in (0, 1))
        calibration, _ = fitting.fit(fitted, recording.origin.model, "own")
        print(f"Fold {fold}: the heads are {', '.join(calibration.heads)}", flush=True)
        for check, own in judged.items():
            own += rejudge(held_out, calibration, check=check)
    show("With the check pass", judged[True], by_set=True)
    show("Without it", judged[False])
    print(f"  The difference: {shown(compare(judged[False], judged[True]).difference.scorers['final'].auroc)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--folds", type=int)
    parser.add_argument("--against", type=Path, metavar="CALIBRATION", help="also judge under this one, of any format")
    parser.add_argument("--suite", type=Path, help="a recording of the suite, by the same model")
    arguments = parser.parse_args()
    fitted = asyncio.run(self_calibrated(Recording(arguments.suite))) if arguments.suite else None
    for each in map(Recording, arguments.recordings):
        if arguments.folds:
            asyncio.run(cross_validated(each, arguments.folds))
        else:
            asyncio.run(as_calibrated(each, fitted, arguments.against))
