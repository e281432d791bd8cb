"""Replies that differ from their wrong twins in one exact thing: a link, an id, a sign, a unit or a number.

Such faults are rare among other rows, so a head learns from these what the exact checks are worth.
"""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.suite import layouts, names
from knowsvc.evaluation.suite.base import Family

_CASES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_PERSONA = "You answer our customers from the articles that you are given."


def _make(cases: Sequence[list[str]], draw: Random, level: int) -> list[Question]:
    name, many, code = names.word(draw), draw.randint(20, 90), draw.randint(10_000, 90_000)
    slots = {
        "name": name,
        "host": f"{name.lower()}.example",
        "few": draw.randint(2, 14),
        "many": many,
        "next": many + 1,
        "code": code,
        "other_code": code + draw.choice([9, 100, 2700]),
    }
    texts = [text.format(**slots) for text in draw.choice(cases)]
    if len(texts) == 2:
        question, invented = texts
        return [replace(_asked(question, [], draw), response=invented, correct=False)]
    article, question, right, wrong = texts
    asked = _asked(question, [article], draw)
    return [replace(asked, response=right, correct=True), replace(asked, response=wrong, correct=False)]


def _asked(question: str, texts: Sequence[str], draw: Random) -> Question:
    articles = [{"title": "Help", "text": text} for text in texts]
    return layouts.laid_out({"persona": _PERSONA, "articles": articles}, {"question": question}, draw)


FAMILIES = [Family(f"lookups: {name}", "grounded", partial(_make, cases)) for name, cases in _CASES.items()]
