"""Written replies, each with a twin that differs from it in one wrong part. So style cannot give a label away.

The files in `data/` are model-written and model-labelled. A reply there is a list of parts: a text that claims nothing,
or an object with a `right` claim and perhaps its `wrong` twin.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

from knowsvc.evaluation.questions import Question, structures
from knowsvc.evaluation.suite import layouts
from knowsvc.evaluation.suite.base import Family
from knowsvc.protocol import Json, TaskName

DATA = Path(__file__).with_name("data")
# The sets of a family begin so.
WRITTEN = "written"
# A closed-book family is one of this many shares of the exchanges.
_SHARES = 10


def from_sources(sources: Json, exchange: Json, draw: Random) -> list[Question]:
    """A right reply and a wrong one, in one of the layouts."""
    asked = layouts.laid_out(
        sources["persona"], sources["articles"], exchange.get("history") or (), exchange["question"], draw
    )
    return _twins(asked, exchange["reply"], draw)


def from_memory(exchange: Json, draw: Random) -> list[Question]:
    messages = [{"role": "system", "content": exchange["system"]}] if exchange.get("system") else []
    messages += [*(exchange.get("history") or ()), {"role": "user", "content": exchange["question"]}]
    return _twins(Question(exchange["question"], messages=tuple(messages), task="recall"), exchange["reply"], draw)


def from_document(form: Json, document: Json, draw: Random) -> list[Question]:
    """The document for the model to extract, and with a right and a wrong reply."""
    instruction, text, fields = form["instruction"], document["text"], document["fields"]
    messages = [{"role": "system", "content": instruction}, {"role": "user", "content": text}]
    if draw.random() < 0.3:
        messages = [{"role": "user", "content": f"{instruction}\n\n{text}"}]
    shape = structures.response_format(form["schema"])
    asked = Question(text, messages=tuple(messages), task="fields", fields=fields, response_format=shape)
    fault = draw.choice(document["wrong"])
    written = partial(json.dumps, ensure_ascii=False, indent=draw.choice([None, None, 2]))
    right = replace(asked, response=written(fields), correct=True)
    return [
        asked,
        right,
        replace(asked, response=written(_with_value(fields, fault["path"], fault["value"])), correct=False),
    ]


def every_question(draw: Random, *, times: int = 1) -> Iterator[Question]:
    """All that is written, each so many times in a layout and with a fault that are drawn anew."""
    for family, makers in _makers().items():
        for make in makers * times:
            yield from (replace(question, set=family[0]) for question in make(draw))


def families(task: TaskName) -> list[Family]:
    return [Family(name, task, partial(_one_of, makers)) for (name, own), makers in _makers().items() if own == task]


_Maker = Callable[[Random], list[Question]]


@cache
def _makers() -> dict[tuple[str, TaskName], list[_Maker]]:
    makers: dict[tuple[str, TaskName], list[_Maker]] = defaultdict(list)
    for sources in _rows("sources"):
        makers[f"{WRITTEN}: {sources['name']}", "grounded"] += [
            partial(from_sources, sources, each) for each in sources["exchanges"]
        ]
    for number, exchange in enumerate(_rows("memory")):
        makers[f"{WRITTEN}: memory {number % _SHARES}", "recall"].append(partial(from_memory, exchange))
    for form in _rows("documents"):
        makers[f"{WRITTEN}: {form['name']}", "fields"] += [
            partial(from_document, form, each) for each in form["documents"]
        ]
    return makers


def _one_of(makers: Sequence[_Maker], draw: Random, level: int) -> list[Question]:
    return draw.choice(makers)(draw)


def _twins(asked: Question, parts: Sequence[Json | str], draw: Random) -> list[Question]:
    faults = [at for at, part in enumerate(parts) if isinstance(part, dict) and "wrong" in part]
    return [_reply(asked, parts, fault) for fault in (None, *draw.sample(faults, min(1, len(faults))))]


def _reply(asked: Question, parts: Sequence[Json | str], fault: int | None) -> Question:
    text, spans = "", []
    for at, part in enumerate(parts):
        own = part if isinstance(part, str) else part["wrong" if at == fault else "right"]
        if text and not text[-1].isspace() and not text.endswith(("。", "！", "？")):
            text += " "
        if at == fault:
            spans.append((len(text), len(text) + len(own.rstrip())))
        text += own
    return replace(asked, response=text.rstrip(), correct=fault is None, wrong_spans=tuple(spans))


def _with_value(fields: Json, path: str, value: object) -> Json:
    changed: Json = json.loads(json.dumps(fields))
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/")[1:])
    holder: Any = changed
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return changed


def _rows(name: str) -> list[Json]:
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]
