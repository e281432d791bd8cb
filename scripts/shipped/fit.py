"""Fit the calibration that ships for a model from its recordings, and write it into the package.

    python -m scripts.shipped.fit runs/shipped/SmolLM2-360M-Instruct

`scripts.shipped.record` makes the recordings. The fit starts from the calibration that ships now, if there is one, and
keeps its heads for the tasks that the recordings lack.
"""

import argparse
import asyncio
import json
import re
from collections.abc import Sequence
from pathlib import Path

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.inheriting import inherit
from knowsvc.calibration.start import Start
from knowsvc.calibration.store import SHIPPED_QUESTIONS, shipped_calibration, shipped_questions
from knowsvc.claims import traits
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import is_held_out, question_hash

SHIPPED = Path(__file__).parents[2] / "knowsvc" / "calibration" / "shipped"


async def rows_in(folders: Sequence[Path]) -> tuple[list[Row], ModelIdentity]:
    recordings = [Recording(each) for each in folders if Recording.is_at(each)]
    rows = [row for recording in recordings for row in await Replay("base", None).rows(recording, BY_KIND)]
    return rows, recordings[0].origin.model


def by_sources(rows: Sequence[Row]) -> list[Row]:
    """A fit keeps a question's rows in one fold. Written ones share their sources, so there the set stands for it."""
    return [row.model_copy(update={"question": row.set}) if ": " in (row.set or "") else row for row in rows]


def fit_shipped(rows: Sequence[Row], model: ModelIdentity) -> tuple[Calibration, list[Row]]:
    before = shipped_calibration(model)
    calibration, unseen = fitting.fit(by_sources(rows), model, "shipped", start=Start.of(before))
    heads = {}
    for name, head in calibration.heads.items():
        heads[name] = head.model_copy(update={"covers": traits.general(head.covers)})
    calibration = inherit(calibration.model_copy(update={"heads": heads}), before)
    if before:
        # Most rows are written replies, and a meta pass cannot foresee whether those are right.
        heads = {name: head for name, head in calibration.heads.items() if not name.endswith("early")}
        heads |= {name: head for name, head in before.heads.items() if name.endswith("early")}
        calibration = calibration.model_copy(update={"heads": heads})
    return calibration, unseen


def ship(calibration: Calibration, rows: Sequence[Row]) -> None:
    path = SHIPPED / f"{Path(calibration.model.name).name}.json"
    path.write_text(compact(calibration.model_dump()), encoding="utf-8")
    seen = shipped_questions(calibration.model) | {
        question_hash(row.question) for row in rows if is_held_out(row.question)
    }
    (SHIPPED / SHIPPED_QUESTIONS).write_text("\n".join(sorted(seen)) + "\n")
    print(
        f"Wrote {path}, from", {name: head.rows for name, head in calibration.heads.items() if name.endswith("after")}
    )


def compact(stored: object) -> str:
    """As JSON, with five digits to a number, and each list and each term on one line."""
    rounded = json.loads(json.dumps(stored), parse_float=lambda text: float(f"{float(text):.5g}"))
    innermost = r'\[[^\[\]{}]*\]|\{\s+"weight"[^{}]*\}'
    return re.sub(innermost, lambda found: re.sub(r"\n *", "", found[0]), json.dumps(rounded, indent=1)) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    recorded, identity = asyncio.run(rows_in(sorted(parser.parse_args().recordings.iterdir())))
    ship(fit_shipped(recorded, identity)[0], recorded)
