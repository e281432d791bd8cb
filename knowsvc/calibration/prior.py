"""The prior: heads for a model that has no calibration. They read no hidden states, so they carry over."""

from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from knowsvc.calibration.heads import Head
from knowsvc.engines.encoders import DEFAULT_READER

PATH = Path(__file__).with_suffix(".json")
HEADS = TypeAdapter(dict[str, Head])
# The reader that they were fitted with.
READER = DEFAULT_READER


@cache
def heads() -> list[Head]:
    return list(HEADS.validate_json(PATH.read_bytes()).values())
