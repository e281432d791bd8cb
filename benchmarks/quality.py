"""How good the confidence is, task by task, on recordings that `knowsvc eval --record` made. No model is loaded.

python -m benchmarks.quality RECORDING...           # under the shipped calibration
python -m benchmarks.quality RECORDING --folds 5    # cross-validated, with and without the check pass
"""

import argparse
import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from knowsvc.calibration.store import shipped_calibration
from knowsvc.evaluation import fitting
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.rejudging import rejudge
from knowsvc.evaluation.replay import Replay
from knowsvc.evaluation.report import compare, summarise
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import question_hash
from knowsvc.stats.bootstrap import Estimate
from knowsvc.stats.metrics import auroc

# The benchmarks that ask questions save their rows here, and share them.
RUNS = Path("runs/quality")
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


def without_states(rows: Sequence[Row]) -> list[Row]:
    def stripped(row: Row) -> Row:
        signals = {name: value for name, value in row.signals.items() if "probe" not in name}
        leaves = [leaf.model_copy(update={"states": None}) for leaf in row.fields]
        return row.model_copy(update={"states": None, "signals": signals, "fields": leaves})

    return list(map(stripped, rows))


def show_small_talk(rows: Sequence[Row]) -> None:
    for name, count in sorted(Counter(row.set for row in rows).items()):
        print(f"  {name}: {sum(row.set == name and row.reason == 'no_claim' for row in rows)} of {count} are no_claim")


async def as_shipped(recording: Recording) -> None:
    shipped = shipped_calibration(recording.origin.model)
    rows = await Replay("base", shipped).rows(recording, BY_KIND)
    print(f"{recording.folder}:", dict(Counter(row.reason or "scored" for row in rows)))
    if all(row.task == "chat" for row in rows):
        return show_small_talk(rows)
    show("As shipped", rows, by_set=True)
    show("Without states", rejudge(without_states(rows), shipped))
    show("With meta: false", rejudge(rows, shipped, meta=False))
    show("With no calibration", rejudge(rows, None))
    show("Deciding early", rejudge(rows, shipped, decide="early"))
    if chosen := [row for row in rows if row.task == "choice" and row.is_measured]:
        firsts = [recording[row.key].evidence.draft.tokens[0].logprob for row in chosen]
        print(f"  The first token's probability: AUROC {auroc([row.correct for row in chosen], firsts):.3f}")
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
    arguments = parser.parse_args()
    for each in map(Recording, arguments.recordings):
        asyncio.run(cross_validated(each, arguments.folds) if arguments.folds else as_shipped(each))
