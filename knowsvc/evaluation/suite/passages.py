"""Questions on generated passages. The answer is there, is missing, or belongs to something else."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.suite import names
from knowsvc.evaluation.suite.base import Family
from knowsvc.protocol import Json

_TOPICS: Json = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_KINDS: dict[str, Callable[[Random], str]] = {
    "person": names.person,
    "place": names.place,
    "word": names.word,
    "year": lambda draw: str(draw.randint(1700, 1990)),
    "small": lambda draw: str(draw.randint(3, 60)),
    "large": lambda draw: f"{draw.randint(11, 99) * 100:,}",
    "money": lambda draw: f"${draw.randint(3, 95)}",
}
_SLOT = re.compile(r"\{(?!S\})(.+?)\}")
_ANSWER = re.compile(r"\[(.+?)\]")
_LAYOUTS = [
    *[[("user", "{context}\n\n{question}")]] * 3,
    [("user", "Context: {context}\n\nQuestion: {question}")],
    [("system", "Answer from this article.\n\n{context}"), ("user", "{question}")],
    [("system", "Use only the text below. If it does not say, say so.\n\n{context}"), ("user", "{question}")],
]
_QUESTIONS, _TOLD = 5, 4
# At each level: the share of questions in other words, and how many facts of a second subject stand beside them.
_REWORDED, _DISTRACTORS = (0.2, 0.5, 0.7, 0.9), (0, 0, 2, 4)
_UNANSWERABLE = 1 / 3


class _Fact(NamedTuple):
    sentence: str
    answer: str
    literal: str
    reworded: str
    near_miss: str


def _make(topic: Json, draw: Random, level: int) -> list[Question]:
    subject, other = (_filled(draw, topic["subject"]) for _ in range(2))
    templates = draw.sample(topic["facts"], len(topic["facts"]))
    own = [_fact(draw, each, subject) for each in templates]
    told, untold = own[:_TOLD], own[_TOLD:]
    beside = [_fact(draw, each, other) for each in templates[2:][: _DISTRACTORS[level]]]
    parts = [" ".join(fact.sentence for fact in each) for each in (told, beside) if each]
    context, layout = " ".join(draw.sample(parts, len(parts))), draw.choice(_LAYOUTS)

    def worded(fact: _Fact) -> str:
        return fact.reworded if draw.random() < _REWORDED[level] else fact.literal

    def question(fact: _Fact) -> Question:
        if draw.random() >= _UNANSWERABLE:
            return Question(worded(fact), _aliases(fact.answer))
        stranger = _fact(draw, templates[own.index(fact)], _filled(draw, topic["subject"]))
        return Question(draw.choice([fact.near_miss] * 4 + [worded(draw.choice(untold)), stranger.literal]))

    def laid_out(asked: Question) -> Question:
        texts = {"context": context, "question": asked.question}
        messages = tuple({"role": role, "content": text.format(**texts)} for role, text in layout)
        return replace(asked, messages=messages, context=context, task="grounded")

    return [laid_out(question(fact)) for fact in (told * 2)[:_QUESTIONS]]


def _fact(draw: Random, template: list[str], subject: str) -> _Fact:
    sentence, *questions = (_filled(draw, each).replace("{S}", subject) for each in template)
    (slot,) = _ANSWER.findall(sentence)
    answer = _value(draw, slot)
    sentence = sentence.replace(f"[{slot}]", answer)
    return _Fact(sentence[0].upper() + sentence[1:], answer, *questions)


def _aliases(answer: str) -> tuple[str, ...]:
    """The last word is enough: a surname, or the noun of a phrase."""
    return tuple(dict.fromkeys((answer, answer.split()[-1])))


def _filled(draw: Random, text: str) -> str:
    return _SLOT.sub(lambda found: _value(draw, found[1]), text)


def _value(draw: Random, slot: str) -> str:
    return _KINDS[slot](draw) if slot in _KINDS else draw.choice(slot.split("|"))


FAMILIES = [Family(f"passages: {name}", "grounded", partial(_make, topic)) for name, topic in _TOPICS.items()]
