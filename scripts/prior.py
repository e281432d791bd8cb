"""Fit the prior from recordings of several models, and write it into the package.

    python -m scripts.prior runs/shipped/SmolLM2-360M-Instruct runs/shipped/SmolLM2-135M-Instruct

`scripts.shipped.record` makes such recordings. They must hold no question that the prior will be tested on.
With `--reader`, one small model's recordings are enough, since the reader judges alike beside every model.
"""

import argparse
import asyncio
import random
from collections.abc import Sequence
from pathlib import Path

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Head
from knowsvc.calibration.start import Start
from knowsvc.common.identity import ModelIdentity
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.rows import Row
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.reader import Reader
from knowsvc.signals.samples import Samples
from knowsvc.tasks import FIELDS, GROUNDED, RECALL
from scripts.shipped.fit import by_sources, compact, rows_in

# Small models choose by chance and calculate badly, however sure their tokens are, so heads from those answers would
# distrust every model. The head of `recall` serves there.
SERVES = {RECALL: ("recall", "choice", "reasoning"), GROUNDED: ("grounded",), FIELDS: ("fields",)}
# The most rows that one model gives to one task.
OF_A_MODEL = 2000
# These mean something else for each model.
_OWN_SIGNALS = {*MetaPass.directions, *Samples.directions}


def fit_prior(
    by_model: Sequence[Sequence[Row]], any_model: ModelIdentity, start: Start | None = None
) -> dict[str, Head]:
    rows = []
    for number, own in enumerate(by_model):
        for task in SERVES:
            usable = [row for row in own if fitting.is_scored(row) and row.main_task is task]
            chosen = random.Random(0).sample(usable, min(len(usable), OF_A_MODEL))
            rows += (_general(row, number) for row in chosen)
    heads = {}
    for name, head in fitting.fit(by_sources(rows), any_model, "shipped", start=start)[0].heads.items():
        serves = next(tasks for task, tasks in SERVES.items() if head.tasks == (task.name,))
        marks = {"tasks": serves, "calibrates": False, "covers": Head.model_fields["covers"].default}
        heads[name] = head.model_copy(update=marks)
    return heads


def with_new_reader_heads(by_model: Sequence[Sequence[Row]], any_model: ModelIdentity) -> dict[str, Head]:
    """The prior that ships now, in which only the heads that read the reader are adapted."""
    fitted = fit_prior(by_model, any_model, Start())
    reading = {name: head for name, head in fitted.items() if Reader.name in head.sources}
    return prior.HEADS.validate_json(prior.PATH.read_bytes()) | reading


def _general(row: Row, model: int) -> Row:
    claims = []
    for claim in row.claims:
        signals = {name: value for name, value in claim.signals.items() if name not in _OWN_SIGNALS}
        claims.append(claim.model_copy(update={"signals": signals, "states": None}))
    return row.model_copy(update={"key": f"{model} {row.key}", "claims": claims, "signals": {}})


def ship(heads: dict[str, Head]) -> None:
    prior.PATH.write_text(compact(prior.HEADS.dump_python(heads, exclude_defaults=True)))
    print(f"Wrote {prior.PATH}, from", {name: head.rows for name, head in heads.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help="a folder of recordings for each model")
    parser.add_argument("--reader", action="store_true", help="adapt the heads with the reader, and keep the others")
    arguments = parser.parse_args()
    found = [asyncio.run(rows_in(sorted(folder.iterdir()))) for folder in arguments.models]
    fit = with_new_reader_heads if arguments.reader else fit_prior
    ship(fit([rows for rows, _ in found], found[0][1]))
