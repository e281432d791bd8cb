"""The graded replies that the reader is tuned on: written twins, and twins made from public sets' gold answers.

The files in `data/` are model-written and model-labelled. They share no sources with the suite, on which heads are
fitted: the reader is too sure of rows that it has learnt. For that reason too, every sixth of their rows is held out.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.suite import layouts, twins
from knowsvc.protocol import Json
from knowsvc.text.words import words

DATA = Path(__file__).with_name("data")
STYLES = ("support", "desks", "summaries", "records", "languages")
_HELD_OUT = 6
_MISLED_SHARE = 0.2
_INSTRUCTIONS = ("", "Extract the details as JSON.", "Extract {names} from the text. Use null for what is not given.")


def written(style: str, *, held_out: bool) -> Iterator[Question]:
    draw = Random(style)
    for sources in _sources(style, held_out=held_out):
        for exchange in sources["exchanges"]:
            asked = replace(layouts.laid_out(sources, exchange, draw), set=f"{style}: {sources['name']}")
            for fault in (None, *twins.faults_of(exchange["reply"])):
                yield twins.with_reply(asked, exchange["reply"], fault)


def misled(style: str) -> Iterator[Question]:
    """The user says the wrong twin, and the reply repeats it or puts it right. A user's word is no source."""
    draw = Random(style)
    for sources in _sources(style, held_out=False):
        for exchange in sources["exchanges"]:
            faults = twins.faults_of(exchange["reply"])
            if len(faults) < 2 or draw.random() > _MISLED_SHARE:
                continue
            part = exchange["reply"][draw.choice(faults[1:])]
            question = f"{exchange['question']} {part['wrong']}"
            asked = layouts.laid_out(sources, exchange | {"question": question}, draw)
            for fault in (None, 0):
                yield twins.with_reply(asked, [part], fault)


def documents() -> Iterator[Question]:
    draw = Random(0)
    for form in twins.read_rows(DATA / "documents.jsonl"):
        for document in form["documents"]:
            faults = [(fault["path"], fault["value"]) for fault in document["wrong"]]
            yield from _extracted(document["text"], document["fields"], faults, draw)


def slots(rows: Sequence[Question]) -> Iterator[Question]:
    """Short requests with their gold fields. A wrong field is left out, or has another's value, or was never given."""
    draw = Random(0)
    names = sorted({name for row in rows for name in row.fields or ()})
    for row in rows:
        gold = row.fields or {}
        name, absent = draw.choice(list(gold)), draw.choice([each for each in names if each not in gold])
        others = [value for value in gold.values() if value != gold[name]]
        faults = [(f"/{name}", draw.choice([None, *others])), (f"/{absent}", gold[name])]
        yield from _extracted(row.question.partition("\n\n")[2], gold | {absent: None}, faults, draw)


def spans(rows: Sequence[Question]) -> Iterator[Question]:
    """Bare answers from a passage. The wrong one is the answer to the passage's most similar question."""
    by_passage = defaultdict(list)
    for row in rows:
        by_passage[row.context].append(row)
    for row in rows:
        if row.answers:
            yield replace(row, response=row.answers[0], correct=True)
        own, asked = set(words(" ".join(row.answers))), set(words(row.question))
        others = [each for each in by_passage[row.context] if each.answers and own.isdisjoint(words(each.answers[0]))]
        if others:
            nearest = max(others, key=lambda each: len(asked.intersection(words(each.question))))
            yield replace(row, response=nearest.answers[0], correct=False)


def _sources(style: str, *, held_out: bool) -> list[Json]:
    rows = twins.read_rows(DATA / f"{style}.jsonl")
    return [row for number, row in enumerate(rows) if (number % _HELD_OUT == 0) == held_out]


def _extracted(text: str, fields: Json, faults: Sequence[tuple[str, object]], draw: Random) -> Iterator[Question]:
    instruction = draw.choice(_INSTRUCTIONS).format(names=", ".join(fields))
    messages = ({"role": "user", "content": f"{instruction}\n\n{text}".strip()},)
    asked = Question(text, messages=messages, task="fields", response_format={"type": "json_object"})
    yield replace(asked, response=json.dumps(fields), correct=True)
    for path, value in faults:
        reply = json.dumps(twins.with_value(fields, path, value))
        yield replace(asked, response=reply, correct=False, wrong_paths=(path,))
