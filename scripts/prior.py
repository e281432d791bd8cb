"""Fit the prior from recordings of several models, and write it into the package.

    python -m scripts.prior runs/shipped/SmolLM2-360M-Instruct/* runs/shipped/SmolLM2-135M-Instruct/* ...

`scripts.shipped.record` makes such recordings. They must hold no question that the prior will be tested on.
"""

import argparse
import asyncio
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from knowsvc.calibration import prior
from knowsvc.calibration.examples import Example
from knowsvc.calibration.fitting import fit_heads
from knowsvc.calibration.heads import Head
from knowsvc.evaluation.fitting import is_scored
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.replay import Replay
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import question_hash

# The task that each head is fitted on, and those that it serves. Small models choose by chance and calculate badly,
# however sure their tokens are, so heads from those answers would distrust every model. The head of `recall` serves.
SERVES = {"recall": ("recall", "choice"), "grounded": ("grounded",), "reasoning": ("reasoning",)}
# The most rows that are read of one recording, and that one model gives to one head.
OF_A_RECORDING, OF_A_MODEL = 700, 700
# Its licence allows no commercial use.
LEFT_OUT = "sciq"


async def rows_by_model(folders: Iterable[Path]) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for recording in map(Recording, filter(Recording.is_at, folders)):
        keys = random.Random(0).sample(list(recording.questions), min(len(recording.questions), OF_A_RECORDING))
        recording.questions = {key: recording.questions[key] for key in keys}
        own = await Replay("base", None).rows(recording, BY_KIND)
        rows[recording.origin.model.name] += (row.model_copy(update={"states": None}) for row in own)
    return rows


def fit_prior(by_model: Mapping[str, Sequence[Row]]) -> dict[str, Head]:
    heads = {}
    for task, serves in SERVES.items():
        examples = []
        for rows in by_model.values():
            usable = [row for row in rows if is_scored(row) and row.task == task and row.set != LEFT_OUT]
            examples += map(_example, random.Random(0).sample(usable, min(len(usable), OF_A_MODEL)))
        if examples and (head := fit_heads(examples).get("no_meta")):
            heads[task] = head.model_copy(update={"tasks": serves, "calibrates": False})
    # A calculation that is cut off has no result yet, whatever the model.
    worked = heads.pop("reasoning").terms if "reasoning" in heads else {}
    terms = heads["recall"].terms | {name: term for name, term in worked.items() if name == "claim_is_cut_off"}
    return heads | {"reasoning": heads["recall"].model_copy(update={"tasks": ("reasoning",), "terms": terms})}


def _example(row: Row) -> Example:
    signals = {name: value for name, value in row.signals.items() if name.startswith(("claim_", "support_"))}
    return Example(signals, bool(row.correct), question_hash(row.question))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    fitted = fit_prior(asyncio.run(rows_by_model(parser.parse_args().recordings)))
    prior.PATH.write_bytes(prior.HEADS.dump_json(fitted, indent=1, exclude_defaults=True) + b"\n")
    print(f"Wrote {prior.PATH}, from", {task: head.rows for task, head in fitted.items()})
