"""The prior: heads for a model that has no calibration. They read only logprobs and words, which carry over."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from knowsvc.calibration.heads import Head, best_head
from knowsvc.protocol import TaskName

PATH = Path(__file__).with_suffix(".json")
HEADS = TypeAdapter(dict[str, Head])


def prior_head(task: TaskName, sources: Sequence[str]) -> Head | None:
    return best_head(heads().values(), task, sources)


@cache
def heads() -> dict[str, Head]:
    return HEADS.validate_json(PATH.read_bytes())
