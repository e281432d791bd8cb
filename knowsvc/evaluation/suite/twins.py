"""Written replies, each with a twin that differs from it in one wrong part. So style cannot give a label away.

The files in `data/` are model-written and model-labelled. A reply there is a list of parts: a text that claims nothing,
or an object with a `right` claim and perhaps its `wrong` twin. A reply of several claims goes wrong in a later one, and
there are about as many replies of one claim. So a claim's place does not give its label away either.

All of them have sources. A closed-book reply by another author teaches a head to distrust the tokens, which are what
tells on the model's own.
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


def from_sources(sources: Json, exchange: Json, draw: Random) -> list[Question]:
    """A right reply and a wrong one, in one of the layouts."""
    return _twins(layouts.laid_out(sources, exchange, draw), exchange["reply"], draw)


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
    wrong = written(_with_value(fields, fault["path"], fault["value"]))
    return [asked, right, replace(asked, response=wrong, correct=False, wrong_paths=(fault["path"],))]


def every_question(draw: Random) -> Iterator[Question]:
    """All that is written, each in one layout and with one of its faults."""
    for family, makers in _makers().items():
        for make in makers:
            yield from (replace(question, set=family[0]) for question in make(draw))


def families(task: TaskName) -> list[Family]:
    return [Family(name, task, partial(_one_of, makers)) for (name, own), makers in _makers().items() if own == task]


_Maker = Callable[[Random], list[Question]]


@cache
def _makers() -> dict[tuple[str, TaskName], list[_Maker]]:
    makers: dict[tuple[str, TaskName], list[_Maker]] = defaultdict(list)
    for sources in read_rows(DATA / "sources.jsonl"):
        makers[f"{WRITTEN}: {sources['name']}", "grounded"] += [
            partial(from_sources, sources, each) for each in sources["exchanges"]
        ]
    for form in read_rows(DATA / "documents.jsonl"):
        makers[f"{WRITTEN}: {form['name']}", "fields"] += [
            partial(from_document, form, each) for each in form["documents"]
        ]
    return makers


def _one_of(makers: Sequence[_Maker], draw: Random, level: int) -> list[Question]:
    return draw.choice(makers)(draw)


def _twins(asked: Question, parts: Sequence[Json | str], draw: Random) -> list[Question]:
    faults = [at for at, part in enumerate(parts) if isinstance(part, dict) and "wrong" in part]
    return [_with_reply(asked, parts, fault) for fault in (None, *draw.sample(faults, min(1, len(faults))))]


def _with_reply(asked: Question, parts: Sequence[Json | str], fault: int | None) -> Question:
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


def read_rows(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
