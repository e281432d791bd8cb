"""Grading against a date."""

import re

from knowsvc.evaluation.grading.quantities import in_digits
from knowsvc.evaluation.questions import Question
from knowsvc.word_rules.text.dates import Date, Readings, agree, dates_in, readings
from knowsvc.word_rules.text.stance import denied

_ASKS_DAY = re.compile(r"(?i)\b(?:date|day|birthday|fecha|d[ií]a)\b")
_ASKS_MONTH = re.compile(r"(?i)\b(?:month|mes)\b")


def grade_date(gold: Readings, reply: str, question: Question) -> bool | None:
    """The reply's first new date counts. It may be less precise, unless the question asks for the day or month."""
    reply = in_digits(reply, question.language)
    given = {readings(each) for each in dates_in(question.question)} - {gold}
    said = [readings(each) for each in dates_in(reply) if not denied(reply, *each.span())]
    said = [each for each in said if each and each not in given]
    if not said:
        return False
    # A year may lead up to its date, as in "In 1969, on July 20".
    first = next((each for each in said if all(date.month for date in each)), said[0])
    if said[0] != first and not any(agree(one, other) for one in said[0] for other in first):
        first = said[0]
    agreeing = [agree(ours, theirs) and _is_precise(ours, theirs, question) for ours in gold for theirs in first]
    return first == gold or all(agreeing) or (None if any(agreeing) else False)


def without_days(text: str) -> str:
    """The text with its dates' days blanked, so that none is read as an amount."""
    characters = list(text)
    for date in dates_in(text):
        if date.groupdict().get("day"):
            characters[slice(*date.span("day"))] = " " * len(date["day"])
    return "".join(characters)


def _is_precise(gold: Date, said: Date, question: Question) -> bool:
    if gold.day and said.day:
        return True
    if gold.day and _ASKS_DAY.search(question.question):
        return False
    if gold.year and said.year:
        return bool(said.month) or not _ASKS_MONTH.search(question.question)
    return bool(said.month and _ASKS_MONTH.search(question.question))
