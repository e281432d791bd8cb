"""What a meta adapter's release does to the served verdict, on a recording of the base model.

    python -m benchmarks.after_training RECORDING RELEASE

The release must have kept the shipped calibration. Once the answer is there, its heads then read the model's own meta
pass, so the base model's recording shows all that they see.
"""

import argparse
import asyncio
from pathlib import Path

from benchmarks.quality import shown
from knowsvc.calibration.store import shipped_calibration
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.report import compare
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.training.service.general import is_general


async def main(recording: Recording, release: str) -> None:
    shipped = shipped_calibration(recording.origin.model)
    trained = Registry(Settings.load().home).open(release).calibration
    if not is_general(trained):
        raise SystemExit(f"{release} has heads of its own: use `knowsvc eval DATA --compare base {release}`")
    rows = [row for row in await Replay("base", shipped).rows(recording, BY_KIND) if row.is_measured]
    before, after = rejudge(rows, shipped), rejudge(rows, trained)
    for name, side in (("Before", before), ("After", after)):
        known = [row for row in side if row.knows]
        print(f"{name}: {sum(not row.correct for row in known)} of {len(known)} known answers are wrong")
    change = compare(before, after).difference.scorers["final"]
    print(f"On {len(rows)} answers, that error changes by {shown(change.yes_failure)}")
    print(f"The AUROC changes by {shown(change.auroc)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", type=Path)
    parser.add_argument("release")
    arguments = parser.parse_args()
    asyncio.run(main(Recording(arguments.recording), arguments.release))
