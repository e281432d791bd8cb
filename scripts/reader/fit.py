"""Tune the reader on claims and their wrong twins, and write that tuning into the package. It needs a GPU.

    python -m scripts.reader.fit --graded vitaminc.jsonl --squad2 squad2.jsonl --snips snips.jsonl

The public files must share no row with those that heads are fitted or tested on. A new tuning changes what the
reader's signals mean, so it needs a new `SIGNALS_VERSION`, and a refit of the shipped calibrations and the prior.
"""

import argparse
import asyncio
from collections.abc import Sequence
from random import Random

from safetensors.torch import save_file

from benchmarks.reader import pairs_of
from knowsvc.engines.encoders import DEFAULT_READER, Pair
from knowsvc.engines.entailment import TUNING
from knowsvc.engines.local.loading import choose_device
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.signals import excerpts
from knowsvc.training.service.claims import GradedPair
from scripts.reader import replies
from scripts.reader.tuning import Tuned

# Excerpts come in two sizes, so that the reader does not depend on one.
NARROW_BYTES, WIDE_BYTES, WIDE_SHARE = 400, 800, 0.35


def claims_of(replies: Sequence[Question], excerpt_bytes: int) -> list[GradedPair]:
    excerpts.EXCERPT_BYTES = excerpt_bytes
    return [claim for claims in asyncio.run(pairs_of(replies)) for claim in claims]


def graded(replies: Sequence[Question]) -> dict[Pair, bool]:
    found = {}
    for narrow, wide in zip(claims_of(replies, NARROW_BYTES), claims_of(replies, WIDE_BYTES), strict=True):
        claim = wide if Random(narrow.pair[0]).random() < WIDE_SHARE else narrow
        if claim.correct is not None:
            found[claim.pair] = claim.correct
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--graded", required=True, metavar="DATA", help="graded replies from sources")
    parser.add_argument("--squad2", required=True, metavar="DATA")
    parser.add_argument("--snips", required=True, metavar="DATA")
    arguments = parser.parse_args()
    rows = [question for style in replies.STYLES for question in replies.written(style, held_out=False)]
    rows += [question for style in replies.STYLES for question in replies.misled(style)]
    rows += replies.documents()
    rows += load_questions(arguments.graded)
    rows += replies.spans(load_questions(arguments.squad2))
    rows += replies.slots(load_questions(arguments.snips))
    grades = graded(rows)
    print(f"Tuning on {len(grades)} claims", flush=True)
    model = Tuned(DEFAULT_READER, choose_device("auto"))
    model.train(list(grades), list(grades.values()))
    save_file({name: factor.detach().half().cpu() for name, factor in model.factors.items()}, TUNING)
