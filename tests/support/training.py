"""Read what a trainer left behind."""

import json
import re
from pathlib import Path

from knowsvc.releases.registry import Registry


def written(home, printed):
    return Registry(home).open(re.search(r"Wrote release ([\w-]+)", printed)[1])


def metrics_in(folder):
    path = Path(folder, "metrics.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def steps_in(folder):
    return [line["step"] for line in metrics_in(folder)]
