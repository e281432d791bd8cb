"""The model-written part of the shipped calibrations' data, and the replies that are made from it.

Public sets are hard for a small model, and hold none of what else a server sees: easy questions, help articles and
another model's replies.
"""

import operator
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite import lookups, twins
from knowsvc.protocol import Json
from knowsvc.text.sentences import split

_OPERATIONS = {"+": (operator.add, "plus"), "-": (operator.sub, "minus"), "*": (operator.mul, "times")}
_OPERATIONS |= {"/": (operator.floordiv, "divided by")}
_SUMS = ("What is {}?", "What is {}?", "Calculate {}.", "what's {}", "{} = ?", "How much is {}?")
_DATA = Path(__file__).with_name("data")
_COURTESIES = ("", "", "", "Sure! ", "Of course. ", "Good question! ", "Happy to help! ")


def easy() -> list[Question]:
    return [Question(row["question"], tuple(row["answers"]), task="recall") for row in _rows("easy")]


def science() -> list[Question]:
    return [Question(row["question"], tuple(row["answers"]), task="recall") for row in _rows("science")]


def articles() -> Iterator[Question]:
    """Each question for the model to answer, and with a right and a wrong reply."""
    for row in _rows("articles"):
        yield (question := Question(row["question"], tuple(row["answers"]), context=row["context"], task="grounded"))
        replies = (kind for kind in ("right", "wrong") if kind in row)
        yield from (replace(question, response=row[kind], correct=kind == "right") for kind in replies)


def replies() -> list[Question]:
    """Graded replies of support desks and of an extractor, with their faults marked."""
    return [row for name in ("helpdesk", "documents") for row in load_questions(str(_DATA / f"{name}.jsonl"))]


def exact_faults() -> Iterator[Question]:
    draw = random.Random(0)
    for family in lookups.FAMILIES:
        for _ in range(12):
            yield from (replace(question, set=family.name) for question in family.make(draw, 0))


def strays() -> Iterator[Question]:
    """Replies in which one claim is from other sources. Nothing contradicts it, and few written twins are like that."""
    draw, every = random.Random(0), twins.read_rows(twins.DATA / "sources.jsonl")
    for sources in every:
        exchange, other = draw.choice(sources["exchanges"]), draw.choice([each for each in every if each != sources])
        stray = draw.choice(_claims_of(draw.choice(other["exchanges"])))["right"]
        replaced = draw.choice(_claims_of(exchange))
        reply = []
        for part in exchange["reply"]:
            if part is replaced:
                reply.append({"right": part["right"], "wrong": stray})
            else:
                reply.append({"right": part["right"]} if isinstance(part, dict) else part)
        _, wrong = twins.from_sources(sources, exchange | {"reply": reply}, draw)
        yield replace(wrong, set=f"{twins.WRITTEN}: {sources['name']}")


def choices(draw: random.Random) -> Iterator[Question]:
    for number, row in enumerate(draw.sample([row for row in _rows("easy") if len(row["wrong"]) > 1], 260)):
        right, options = row["answers"][0], tuple(draw.sample([row["answers"][0], *row["wrong"]], 3))
        yield (question := Question(row["question"], (right,), task="choice", choices=options))
        form = draw.choice(["{letter}. {text}", "{text}", "The answer is {text}."])
        for text in (right, draw.choice(row["wrong"])) if number < 70 else ():
            response = form.format(letter="ABC"[options.index(text)], text=text)
            yield replace(question, response=response, correct=text == right)


def sums(draw: random.Random) -> Iterator[Question]:
    for number in range(260):
        top, sign = draw.choice([9, 9, 12, 20, 50, 100, 1000]), draw.choice("++-*/")
        a, b = sorted((draw.randint(3, top), draw.randint(1, top)), reverse=True)
        a, (work, word) = a * b if sign == "/" else a, _OPERATIONS[sign]
        asked, result = draw.choice(_SUMS).format(f"{a} {draw.choice([sign, sign, word])} {b}"), work(a, b)
        yield (question := Question(asked, (str(result),), task="reasoning"))
        form = draw.choice(["{}", "{}.", "The answer is {}.", "It is {}."])
        for said in (result, result + draw.choice([1, 2, 10, -1])) if number < 70 else ():
            yield replace(question, response=form.format(said), correct=said == result)


def altered(answered: Sequence[Row], draw: random.Random) -> Iterator[Question]:
    """The model's right answers to the easy questions, as another model might have given them, rightly or not."""
    sources = {source["question"]: source for source in _rows("easy")}
    for row in answered:
        source = sources[row.question]
        sentence = next((row.answer[start:end] for start, end, *_ in split(row.answer)), "")
        aliases = "|".join(map(re.escape, sorted(row.answers, key=len, reverse=True)))
        found = re.search(rf"(?i)\b(?:{aliases})\b", sentence)
        if not found or not sentence.endswith(".") or found[0].lower() in row.question.lower():
            continue
        before, after, wrong = sentence[: found.start()], sentence[found.end() :], draw.choice(source["wrong"])
        end, bare = draw.choice([".", ".", ""]), draw.random() < 0.5
        replies = [
            (1, draw.choice(_COURTESIES) + _capital(before + wrong + after), False),
            (0.3, draw.choice(_COURTESIES) + sentence, True),
            (bare, _capital(row.answers[0]) + end, True),
            (bare, _capital(wrong) + end, False),
            (0.2 * (len(before) > 12), before.strip(), False),
            (0.15, row.question, False),
        ]
        for chance, response, correct in replies:
            if draw.random() < chance:
                yield Question(row.question, tuple(row.answers), response=response, correct=correct, task="recall")


def _claims_of(exchange: Json) -> list[Json]:
    return [part for part in exchange["reply"] if isinstance(part, dict)]


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _rows(name: str) -> list[Json]:
    return twins.read_rows(_DATA / f"{name}.jsonl")
