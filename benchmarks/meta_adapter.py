"""What a meta adapter gains on questions that it never saw, by ESMA and by the gradient. No model is loaded.

    python -m benchmarks.meta_adapter --fit FOLDER... --test RECORDING... [--whole]

A FOLDER is a recording, or the folder of a run of `knowsvc-train esma --scope meta`. Both methods learn from its
training part as that command does, and the other rows set the thresholds for deciding early.
"""

import argparse
import asyncio
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.quality import shown
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.report import summarise
from knowsvc.settings import Settings
from knowsvc.training.data import MetaReadout, Row, is_reserved
from knowsvc.training.data.meta_pass import with_readout
from knowsvc.training.model import ModelSource, Parent
from trainer.esma import loop
from trainer.esma.meta import MetaScope
from trainer.esma.recipe import MethodName, Recipe
from trainer.journal import RunJournal

# The shares of right answers that a threshold is set to lose.
_LOSSES = (0.05, 0.1, 0.2)


async def rows_in(folder: Path) -> list[Row]:
    if Recording.is_at(folder):
        rows = await Replay("base", None).rows(Recording(folder), BY_KIND)
    else:
        lines = (line for path in folder.glob("rows/*.jsonl") for line in path.read_bytes().splitlines())
        rows = list(map(Row.model_validate_json, lines))
    return [row for row in rows if row.is_measured]


async def trained(rows: Sequence[Row], method: MethodName) -> MetaReadout:
    scope = MetaScope(rows, Parent(ModelSource(Settings())))
    with tempfile.TemporaryDirectory() as folder:
        await loop.train(scope, Recipe.of("meta", method), RunJournal(Path(folder), lambda _: None), math.inf)
    print(f"{method}: {len(scope)} rows, depths {scope.depths}")
    return scope.readout()


def under(readout: MetaReadout | None, rows: Sequence[Row]) -> list[Row]:
    return [with_readout(row, readout) if readout else row for row in rows]


def show_figures(rows: Sequence[Row]) -> None:
    report = summarise(rows, {})
    for name, group in {"all": report.overall, **report.sets}.items():
        meta = group.scorers["meta"]
        figures = f"AUROC {shown(meta.auroc)}, d′ {shown(meta.d_prime)}, Yes {shown(meta.yes_ratio)}"
        print(f"    {name}: {group.n} rows, accuracy {group.accuracy.value:.2f}, {figures}")


def show_early(rows: Sequence[Row], tokens: Sequence[int], reserved: Sequence[Row]) -> None:
    task = max({row.task for row in rows}, key=[row.task for row in rows].count)
    right = [row.signals["meta_log_odds"] for row in reserved if row.correct and row.task == task]
    for loss in _LOSSES if right else ():
        away = np.array([row.signals["meta_log_odds"] for row in rows]) < np.quantile(right, loss)
        saved, lost = np.average(away, weights=tokens), away[[bool(row.correct) for row in rows]].mean()
        print(f"    set to lose {loss:.0%}: {saved:.0%} of the tokens are saved, {lost:.0%} of right answers lost")


async def main(arguments: argparse.Namespace) -> None:
    fit = [row for folder in arguments.fit for row in await rows_in(folder)]
    reserved = [row for row in fit if is_reserved(row.question) and not arguments.whole]
    training = [row for row in fit if not is_reserved(row.question) or arguments.whole]
    readouts = {"untrained": None} | {method: await trained(training, method) for method in get_args(MethodName)}
    for folder in arguments.test:
        rows, recording = await rows_in(folder), Recording(folder)
        tokens = [len(recording[row.key].evidence.draft.tokens) for row in rows]
        print(folder)
        for name, readout in readouts.items():
            print(f"  {name}")
            show_figures(under(readout, rows))
            show_early(under(readout, rows), tokens, under(readout, reserved))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fit", nargs="+", type=Path, required=True)
    parser.add_argument("--test", nargs="+", type=Path, required=True)
    parser.add_argument("--whole", action="store_true", help="train on every fitting row, and set no thresholds")
    asyncio.run(main(parser.parse_args()))
