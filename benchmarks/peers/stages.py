"""What both peers' sides share. They run in an environment of their own, so nothing here imports knowsvc.

A side reads a file with a line for each reply, and adds to each line its `scores`, where higher is surer, and the
`seconds` that each stage took for one reply. A stage that a line already has is not run again, so a killed run resumes.
"""

import argparse
import json
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

CHUNK = 16
Line = dict[str, Any]
Scores = dict[str, Iterable[float]]

_TOKEN = "sequence_probability min_probability mean_token_negentropy min_token_negentropy probability_margin"
_ONE_PASS = "MaximumSequenceProbability Perplexity MeanTokenEntropy SelfCertainty RAUQ"
# For each peer, its scorers with their stages. A scorer's cost is the sum of those. `bare` is the answer alone.
SCORERS: dict[str, dict[str, list[str]]] = {
    "uqlm": {
        **{scorer: ["answer"] for scorer in _TOKEN.split()},
        "p_true": ["answer", "p_true"],
        "exact_match": ["answer", "samples", "match"],
        "cosine_sim": ["answer", "samples", "cosine"],
        "noncontradiction": ["answer", "samples", "nli"],
        "entailment": ["answer", "samples", "nli"],
    },
    "LM-Polygraph": {
        **{scorer: ["bare", "one_pass"] for scorer in _ONE_PASS.split()},
        "CCP": ["bare", "one_pass", "ccp"],
        "LexicalSimilarity": ["bare", "samples", "lexical"],
        "DegMat": ["bare", "samples", "lexical"],
    },
}


def scorers_of(stage: str) -> list[str]:
    return [scorer for own in SCORERS.values() for scorer, stages in own.items() if stages[-1] == stage]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("replies", type=Path)
    for name in ("--url", "--model", "--nli-model"):
        parser.add_argument(name, required=True)
    parser.add_argument("--stages", nargs="+", required=True)
    return parser.parse_args()


def read(path: Path) -> list[Line]:
    return list(map(json.loads, path.read_bytes().splitlines()))


def save(path: Path, lines: Sequence[Line]) -> None:
    """In one step, so that a kill leaves no half a line."""
    partial = path.with_suffix(".partial")
    partial.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    partial.replace(path)


async def run(
    path: Path, stages: Sequence[str], prepare: Callable[[str, list[Line]], Callable[[], Awaitable[Scores]]]
) -> None:
    """`prepare` gives a stage's work on some lines. Only that work is timed."""
    lines = read(path)
    for start in range(0, len(lines), CHUNK):
        for stage in stages:
            if todo := [line for line in lines[start : start + CHUNK] if stage not in line["seconds"]]:
                work, began = prepare(stage, todo), time.perf_counter()
                scores, seconds = await work(), (time.perf_counter() - began) / len(todo)
                for scorer, values in scores.items():
                    for line, value in zip(todo, map(float, values), strict=True):
                        line["scores"][scorer] = value if math.isfinite(value) else None
                for line in todo:
                    line["seconds"][stage] = seconds
                save(path, lines)
