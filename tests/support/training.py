"""Disturb a trainer, and read what it left behind."""

import json
import random
import re
import time
from pathlib import Path

from knowsvc.engines.local import engine
from knowsvc.engines.local.text import encode_chat
from knowsvc.evaluation.asking.runner import read_rows
from knowsvc.releases.registry import Registry


def delay_prompts(monkeypatch, seed):
    """As on a busy machine, some requests reach the local engine late, and so in another order."""
    draw = random.Random(seed)

    def delayed(*arguments):
        time.sleep(draw.choice((0, 0, 0, 0.01)))
        return encode_chat(*arguments)

    monkeypatch.setattr(engine, "encode_chat", delayed)


def written(home, printed):
    return Registry(home).open(re.search(r"Wrote release ([\w-]+)", printed)[1])


def rows_in(folder):
    return {row.question: row for path in Path(folder).glob("rows/*") for row in read_rows(path)}


def metrics_in(folder):
    path = Path(folder, "metrics.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def steps_in(folder):
    return [line["step"] for line in metrics_in(folder)]
