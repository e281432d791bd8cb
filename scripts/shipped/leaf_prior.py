"""Fit the head that scores the leaves of a model that has none of its own, and write it into the package.

    python -m scripts.shipped.leaf_prior --json runs/shipped/SmolLM2-360M-Instruct/{extraction,records,recalled}
    python -m scripts.shipped.leaf_prior --calls runs/shipped/calls/{errands,bfcl}

A small model gives many leaves of JSON cheaply, but it chooses no tool. So the signals that only calls have are fitted
afterwards, on a capable model, and change no confidence of JSON.
"""

import argparse
import asyncio
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from knowsvc.calibration.adapting import adapt_head
from knowsvc.calibration.examples import Example
from knowsvc.calibration.fields import GENERAL_HEAD, PLAIN, general_head
from knowsvc.calibration.heads import Head, Term
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.replay import Replay
from knowsvc.signals.fields import CALL_DIRECTIONS, LEAF_DIRECTIONS

# The deviation of each weight's Gaussian prior, in log-odds.
SPREAD = 3


async def leaves(folders: Sequence[Path]) -> list[Example]:
    rows = [row for folder in folders for row in await Replay("base", None).rows(Recording(folder), BY_KIND)]
    graded = (leaf for row in rows for leaf in row.fields if leaf.signals and leaf.correct is not None)
    return [Example(leaf.signals, bool(leaf.correct), "") for leaf in graded]


def with_calls(head: Head, examples: Sequence[Example]) -> Head:
    shared = {name: term for name, term in head.terms.items() if name not in CALL_DIRECTIONS}
    offsets = np.array([head.model_copy(update={"terms": shared}).logit(each.signals) for each in examples])
    values = np.array([[each.signals[name] for name in CALL_DIRECTIONS] for each in examples])
    correct = np.array([each.correct for each in examples])

    def loss(weights: np.ndarray) -> float:
        logits = offsets + values @ weights
        return float(np.sum(np.logaddexp(0, logits) - correct * logits) + weights @ weights / (2 * SPREAD**2))

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in CALL_DIRECTIONS.values()]
    weights = minimize(loss, np.zeros(len(bounds)), bounds=bounds).x
    # Each range holds 0, which is what a leaf of JSON has.
    found = zip(CALL_DIRECTIONS, weights, values.min(0, initial=0), values.max(0, initial=0), strict=True)
    terms = {name: Term(weight=weight, low=low, high=high) for name, weight, low, high in found if weight}
    return head.model_copy(update={"terms": shared | terms})


async def main(json: list[Path], calls: list[Path]) -> None:
    head = adapt_head(Head(bias=0, terms={}, rows=0), await leaves(json), LEAF_DIRECTIONS) if json else general_head()
    head = (with_calls(head, await leaves(calls)) if calls else head).model_copy(update={"sources": (PLAIN,)})
    GENERAL_HEAD.write_text(head.model_dump_json(indent=1, exclude_defaults=True) + "\n", encoding="utf-8")
    print(f"Wrote {GENERAL_HEAD}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", nargs="+", type=Path, default=[], metavar="RECORDING")
    parser.add_argument("--calls", nargs="+", type=Path, default=[], metavar="RECORDING")
    asyncio.run(main(**vars(parser.parse_args())))
