"""What the reader learns from: graded replies from sources. They come from a file, from articles, or from the suite."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from knowsvc.common.identity import digest
from knowsvc.entrypoints.cli.reading import read_questions
from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Columns, Question
from knowsvc.evaluation.questions.articles import ArticleSentence, read_sentences
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.suite import twins
from knowsvc.tasks import GROUNDED, task_of

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_TAGGED = "<context>\n{}\n</context>"
_NEAR_MISSES = "near misses"
_ASKING = ({"role": "user", "content": "What does the article say?"},)


def read_replies(source: str, plan: Plan, columns: Columns, limit: int | None = None) -> list[Question]:
    """`source` is `suite`, a folder of articles, or whatever else DATA can be."""
    if Path(source).is_dir():
        made = [each for sentence in read_sentences(Path(source), columns.encoding) for each in near_misses(sentence)]
    elif source.lower() == "suite" and not Path(source).exists():
        made = list(twins.every_question(Random(0)))
    else:
        made = read_questions(source, plan, columns, limit)
    if not (replies := list(filter(teaches_reader, made))):
        raise DataError(
            f"{source} has no graded replies from sources, which --scope check learns from. Give rows with a context, "
            "a response and its grade in `correct`; or a folder of articles; or `suite`"
        )
    return sorted(replies, key=lambda reply: digest(reply.question))[:limit]


def teaches_reader(question: Question) -> bool:
    """Whether it is a graded reply in prose that may be from sources."""
    task = task_of(question.task or GROUNDED.name)
    is_graded = question.response is not None and question.correct is not None
    return is_graded and task.reads_sources and not task.is_structured


def is_made(reply: Question) -> bool:
    """Whether it is a near miss or one of the suite's, and so no reply that the operator's users got."""
    return (reply.set or "").startswith((_NEAR_MISSES, f"{twins.WRITTEN}: "))


def near_misses(sentence: ArticleSentence) -> Iterator[Question]:
    """The sentence as a right reply, and as a wrong one: with a neighbour's number, or where its passage lacks it."""
    text, draw = sentence.text, Random(sentence.text)
    passage = _TAGGED.format(sentence.passage)
    # The sentence stands as the question, so that the split keeps the two together.
    asked = Question(text, messages=_ASKING, context=passage, set=_NEAR_MISSES, task=GROUNDED.name)
    right = replace(asked, response=text, correct=True)
    rest = " ".join(sentence.passage.replace(text, "").split())
    own = list(_NUMBER.finditer(text))
    others = sorted(set(_NUMBER.findall(rest)) - {number[0] for number in own})
    if own and others:
        start, end = draw.choice(own).span()
        yield from (right, replace(right, response=text[:start] + draw.choice(others) + text[end:], correct=False))
    elif rest:
        yield from (right, replace(right, context=_TAGGED.format(rest), correct=False))
