"""Fit the head that scores the leaves of a model that has none of its own, and write it into the package.

    python -m scripts.shipped.leaf_prior RECORDING...

The recordings hold JSON answers and tool calls of several models. Each model counts alike, however many it has.
"""

import argparse
import asyncio
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from knowsvc.calibration.adapting import adapt_head
from knowsvc.calibration.examples import Example
from knowsvc.calibration.fields import GENERAL_HEAD, PLAIN
from knowsvc.calibration.heads import Head
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.replay import Replay
from knowsvc.signals.fields import LEAF_DIRECTIONS


async def main(folders: list[Path]) -> None:
    by_model: dict[str, list[Example]] = defaultdict(list)
    for recording in map(Recording, folders):
        leaves = (leaf for row in await Replay("base", None).rows(recording, BY_KIND) for leaf in row.fields)
        graded = (leaf for leaf in leaves if leaf.signals and leaf.correct is not None)
        by_model[recording.origin.model.name] += [Example(leaf.signals, bool(leaf.correct), "") for leaf in graded]
    most = max(map(len, by_model.values()))
    examples = [example for own in by_model.values() for example in islice(cycle(own), most)]
    head = adapt_head(Head(bias=0, terms={}, rows=0), examples, LEAF_DIRECTIONS)
    head = head.model_copy(update={"sources": (PLAIN,), "rows": sum(map(len, by_model.values()))})
    GENERAL_HEAD.write_text(head.model_dump_json(indent=1, exclude_defaults=True) + "\n", encoding="utf-8")
    print(f"Wrote {GENERAL_HEAD}, from", {model: len(own) for model, own in by_model.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    asyncio.run(main(parser.parse_args().recordings))
