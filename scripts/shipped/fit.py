"""Fit the calibration that ships for a model from its recordings, and write it into the package.

    python -m scripts.shipped.fit runs/shipped/SmolLM2-360M-Instruct

`scripts.shipped.record` makes the recordings. A task that they lack stays as it ships.
"""

import argparse
import asyncio
import json
import re
from pathlib import Path

from knowsvc.calibration.inheriting import inherit
from knowsvc.calibration.store import SHIPPED_QUESTIONS, shipped_calibration, shipped_questions
from knowsvc.evaluation import fitting
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.replay import Replay
from knowsvc.evaluation.split import is_held_out, question_hash

SHIPPED = Path(__file__).parents[2] / "knowsvc" / "calibration" / "shipped"


async def main(folder: Path) -> None:
    recordings = [Recording(each) for each in sorted(folder.iterdir()) if Recording.is_at(each)]
    replay, model = Replay("base", None), recordings[0].origin.model
    rows = [row for recording in recordings for row in await replay.rows(recording, BY_KIND)]
    calibration, _ = fitting.fit(rows, model, "shipped")
    stored = inherit(calibration, shipped_calibration(model)).model_dump(exclude={"heads": {"__all__": {"origin"}}})
    # Each list of numbers goes on one line.
    text = re.sub(r"\[[-\de.,\s]+\]", lambda found: "".join(found[0].split()), json.dumps(stored, indent=1))
    path = SHIPPED / f"{Path(model.name).name}.json"
    path.write_text(text + "\n", encoding="utf-8")
    asked = (question.question for recording in recordings for question in recording.questions.values())
    seen = shipped_questions(model) | set(map(question_hash, filter(is_held_out, asked)))
    (SHIPPED / SHIPPED_QUESTIONS).write_text("\n".join(sorted(seen)) + "\n")
    print(f"Wrote {path}, from", {head.tasks: head.rows for head in reversed(calibration.heads.values())})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    asyncio.run(main(parser.parse_args().recordings))
