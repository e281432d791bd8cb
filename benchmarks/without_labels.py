"""How good the confidence is on a model that is taken to be unknown: under the prior, and after the suite.

    knowsvc calibrate --model MODEL --record runs/suite
    python -m benchmarks.without_labels --prior-from FOLDER... --suite runs/suite --test RECORDING...

The prior is fitted anew, on the folders of recordings that other models made. No model is loaded.
"""

import argparse
import asyncio
from collections.abc import Sequence
from pathlib import Path

from benchmarks.quality import show, without_states
from knowsvc.calibration.heads import Calibration, Head
from knowsvc.calibration.start import Start
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.identity import ModelIdentity
from knowsvc.engines.encoders import DEFAULT_READER
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.report import summarise
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite import fit_suite
from scripts.prior import fit_prior
from scripts.shipped.fit import rows_in


async def rows_of(folders: Sequence[Path], calibration: Calibration | None = None) -> list[Row]:
    return [row for folder in folders for row in await Replay("base", calibration).rows(Recording(folder), BY_KIND)]


async def prior_without(model: ModelIdentity, folders: Sequence[Path]) -> dict[str, Head]:
    found = [await rows_in(sorted(folder.iterdir())) for folder in folders]
    return fit_prior([rows for rows, other in found if other.key != model.key], model)


def as_calibration(prior: dict[str, Head], model: ModelIdentity) -> Calibration:
    return Calibration(
        source="shipped", model=model, meta_prompts={"en": META_PROMPTS["en"]}, heads=prior, reader=DEFAULT_READER
    )


async def main(arguments: argparse.Namespace) -> None:
    model = Recording(arguments.test[0]).origin.model
    prior, general = await prior_without(model, arguments.prior_from), None
    print(f"{model.name}. The prior's rows:", {task: head.rows for task, head in prior.items()})
    if asked := await rows_of(arguments.suite):
        general, _ = fit_suite(asked, model, Start(prior=list(prior.values())))
        print(f"The suite has {len(asked)} answers, and gives the probes {', '.join(general.probes)}")
    for folder in arguments.test:
        rows = await rows_of([folder], general)
        overall = summarise(rows, {}).overall
        baseline = overall.scorers["logprob"]
        print(f"{folder}: {overall.n} rows, accuracy {overall.accuracy.value:.2f}")
        print(f"  Mean logprob: AUROC {baseline.auroc.value:.3f}, ECE {baseline.ece.value:.3f}")
        if general:
            show("After the suite", rows)
            show("After the suite, without states", rejudge(without_states(rows), general))
        if all(row.task in {task for head in prior.values() for task in head.tasks} for row in rows if row.is_measured):
            show("The prior", rejudge(rows, as_calibration(prior, model)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prior-from", nargs="+", type=Path, required=True)
    parser.add_argument("--suite", nargs="*", type=Path, default=[])
    parser.add_argument("--test", nargs="+", type=Path, required=True)
    asyncio.run(main(parser.parse_args()))
